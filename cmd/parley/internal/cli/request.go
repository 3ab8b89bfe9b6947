package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var (
	// ErrNoBroker tells that a NATS server is there, and no broker answers on it.
	ErrNoBroker = errors.New("no broker")
	// ErrNoServer tells that no NATS server is at the address.
	ErrNoServer = errors.New("nothing listens")
)

// CallerName is the name that a command acts as.
type CallerName string

// Validate refuses a name that no caller can have.
func (n CallerName) Validate() error {
	if n == "" {
		return nil // The parser tells what is missing.
	}
	return Usage(messages.CheckServiceName("name", string(n)))
}

// ClientOptions make a command fail at once where no broker runs.
func (g *Globals) ClientOptions() []client.Option {
	return append(g.BrokerOptions(), client.WithoutWaiting())
}

// BrokerOptions tell a client which brokers to talk to.
func (g *Globals) BrokerOptions() []client.Option {
	if g.OneBroker {
		return []client.Option{client.WithBroker(g.Broker), client.WithOneBroker()}
	}
	return []client.Option{client.WithBroker(g.Broker), client.WithFallbacks(g.Fallback...)}
}

// Within runs a request under --timeout, plus the time for which the broker may hold it. If it
// fails, the error names the cause and the next step.
func Within[Reply any](
	ctx context.Context, g *Globals, conn *nats.Conn, wait messages.Duration,
	request func(context.Context) (Reply, error),
) (Reply, error) {
	if ctx.Err() != nil {
		return *new(Reply), interrupt.Err
	}
	address := conn.ConnectedAddr()
	limited, cancel := context.WithTimeout(ctx, time.Duration(g.Timeout+wait))
	defer cancel()

	reply, err := request(limited)
	if err == nil {
		return reply, nil
	}
	if errors.Is(err, messages.Forbidden) && errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
		if blamed, isBlamed := errors.AsType[*client.BrokerError](err); isBlamed && blamed.Broker != g.Broker {
			const text = "%w: use credentials that allow it, or keep to broker %s with --one-broker"
			return reply, fmt.Errorf(text, err, g.Broker)
		}
		return reply, fmt.Errorf("%w: use credentials that allow it, or for an inbox, --inbox-prefix", err)
	}
	// explain returns nil for a failure that speaks for itself.
	explain := func(broker string, failure error) error {
		refusal, isRefusal := errors.AsType[*messages.Error](failure)
		isFinal := isRefusal && !refusal.Code.Retryable()
		switch {
		case ctx.Err() != nil:
			return interrupt.Err
		case errors.Is(failure, client.ErrNoBroker):
			const text = "%w %q answers at %s: start it with `parley serve`, or check --broker and --server"
			return fmt.Errorf(text, ErrNoBroker, broker, cmp.Or(address, "the NATS server"))
		case limited.Err() != nil && !isFinal:
			const text = "broker %q did not answer within %s: see its log, or raise --timeout"
			return messages.Timeout.Errorf(text, broker, g.Timeout)
		default:
			return nil
		}
	}
	return reply, explainEach(g, err, explain)
}

// explainEach puts a request's failure at each broker in other words, if there are better ones.
func explainEach(g *Globals, err error, explain func(broker string, failure error) error) error {
	var failures []error
	isExplained := false
	changed := 0
	for _, blamed := range failuresByBroker(g, err) {
		explained := explain(blamed.Broker, blamed.Err)
		isExplained = isExplained || explained != nil
		changed = blamed.Elsewhere
		if explained == nil {
			explained = &client.BrokerError{Broker: blamed.Broker, Err: blamed.Err}
		}
		if !slices.Contains(failures, explained) {
			failures = append(failures, explained)
		}
	}
	if !isExplained {
		return err
	}
	explained := errors.Join(failures...)
	if changed > 0 {
		explained = fmt.Errorf("%w; the other brokers have changed %d", explained, changed)
	}
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return fmt.Errorf("%w; %w", explained, client.ErrOutcomeUnknown)
	}
	return explained
}

// failuresByBroker takes apart the error of a command that went to several. Any other is one failure.
func failuresByBroker(g *Globals, err error) (failures []*client.BrokerError) {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		for _, part := range joined.Unwrap() {
			if blamed, isBlamed := errors.AsType[*client.BrokerError](part); isBlamed {
				failures = append(failures, blamed)
			}
		}
	}
	if len(failures) > 1 {
		return failures
	}
	whole := &client.BrokerError{Broker: g.Broker, Err: err}
	if blamed, isBlamed := errors.AsType[*client.BrokerError](err); isBlamed {
		whole.Broker = blamed.Broker
		whole.Elsewhere = blamed.Elsewhere
	}
	return []*client.BrokerError{whole}
}

// Ask connects for one request.
func Ask[Reply any](
	ctx context.Context, g *Globals, request func(context.Context, *nats.Conn) (Reply, error),
) (reply Reply, err error) {
	conn, err := g.Connect()
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return Within(ctx, g, conn, 0, func(ctx context.Context) (Reply, error) { return request(ctx, conn) })
}

// AskAdmin calls one method of [client.Admin].
func AskAdmin[Query, Reply any](
	ctx context.Context, g *Globals, method func(*client.Admin, context.Context, Query) (Reply, error), query Query,
) (Reply, error) {
	return Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (Reply, error) {
		return method(client.NewAdmin(conn, g.ClientOptions()...), ctx, query)
	})
}

// AskCatalog returns what has been declared.
func AskCatalog(ctx context.Context, g *Globals) (*messages.Catalog, error) {
	return Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (*messages.Catalog, error) {
		return client.NewAdmin(conn, g.ClientOptions()...).Catalog(ctx)
	})
}

// NoSuchGroup is the error of a command that needs a group which is not there.
func NoSuchGroup(service, group string) error {
	const rule = "service %s has no group %s; a group lasts only while it has state, a dialog or a timer"
	return messages.NotFound.Errorf(rule, messages.Quote(service), messages.Quote(group))
}

// StateTooLarge is the error for a state that no reply can hold.
func StateTooLarge(group string) error {
	return messages.TooLarge.Errorf("the state of group %s %s", messages.Quote(group), display.BeyondPayload)
}

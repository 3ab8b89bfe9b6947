package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var (
	errInterrupted = errors.New("interrupted")
	errNoBroker    = errors.New("no broker")
	errNoServer    = errors.New("nothing listens")
)

// callerName is the name that a command acts as.
type callerName string

func (n callerName) Validate() error {
	if n == "" {
		return nil // The parser tells what is missing.
	}
	return usage(messages.CheckServiceName("name", string(n)))
}

// clientOptions make a command fail at once where no broker runs.
func (g *globals) clientOptions() []client.Option {
	return append(g.brokerOptions(), client.WithoutWaiting())
}

// brokerOptions tell a client which brokers to talk to.
func (g *globals) brokerOptions() []client.Option {
	if g.OneBroker {
		return []client.Option{client.WithBroker(g.Broker), client.WithOneBroker()}
	}
	return []client.Option{client.WithBroker(g.Broker), client.WithFallbacks(g.Fallback...)}
}

// within runs a request under --timeout, plus the time for which the broker may hold it. If it
// fails, the error names the cause and the next step.
func within[Reply any](ctx context.Context, g *globals, conn *nats.Conn, wait messages.Duration, request func(context.Context) (Reply, error)) (Reply, error) {
	if ctx.Err() != nil {
		return *new(Reply), errInterrupted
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
			return errInterrupted
		case errors.Is(failure, client.ErrNoBroker):
			const text = "%w %q answers at %s: start it with `parley serve`, or check --broker and --server"
			return fmt.Errorf(text, errNoBroker, broker, cmp.Or(address, "the NATS server"))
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
func explainEach(g *globals, err error, explain func(broker string, failure error) error) error {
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
func failuresByBroker(g *globals, err error) (failures []*client.BrokerError) {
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
		whole.Broker, whole.Elsewhere = blamed.Broker, blamed.Elsewhere
	}
	return []*client.BrokerError{whole}
}

// ask connects for one request.
func ask[Reply any](ctx context.Context, g *globals, request func(context.Context, *nats.Conn) (Reply, error)) (reply Reply, err error) {
	conn, err := g.connect()
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return within(ctx, g, conn, 0, func(ctx context.Context) (Reply, error) { return request(ctx, conn) })
}

// askAdmin calls one method of [client.Admin].
func askAdmin[Query, Reply any](ctx context.Context, g *globals, method func(*client.Admin, context.Context, Query) (Reply, error), query Query) (Reply, error) {
	return ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (Reply, error) {
		return method(client.NewAdmin(conn, g.clientOptions()...), ctx, query)
	})
}

// idFlag makes a command that changes something safe to run again.
type idFlag struct {
	ID nonEmpty `placeholder:"ID" help:"Run again with this id within 10 minutes, the command has no further effect."`
}

// commit runs a command's operations as one commit.
func (f idFlag) commit(ctx context.Context, g *globals, as callerName, ops ...messages.Op) (messages.Reply, error) {
	reply, err := f.send(ctx, g, as, messages.Commit{Ops: ops})
	return reply, withoutOp(err)
}

// withoutOp is for the refusal of a commit whose list of operations the user did not write.
func withoutOp(err error) error {
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		refusal.Op = nil
	}
	return err
}

// send runs a commit. If its outcome is unknown, the error tells how to repeat it.
func (f idFlag) send(ctx context.Context, g *globals, as callerName, commit messages.Commit) (messages.Reply, error) {
	commit.ID = cmp.Or(string(f.ID), commit.ID, rand.Text())
	reply, err := ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (messages.Reply, error) {
		caller := client.New(conn, string(as), g.clientOptions()...)
		if commit.Next != nil {
			defer caller.Close() // It releases a group that comes after a signal or the timeout.
		}
		return caller.Commit(ctx, commit)
	})
	return reply, adviseID(err, commit.ID)
}

func adviseID(err error, id string) error {
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return fmt.Errorf("%w, so repeat it only with %s, within 10 minutes", err, option("--id", id))
	}
	return err
}

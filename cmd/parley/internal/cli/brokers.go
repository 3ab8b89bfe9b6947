package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// BrokerAnswer is what came of asking one broker of several.
type BrokerAnswer[Reply any] struct {
	Broker string
	Reply  Reply
	Err    error
}

// AskEach asks all at once, so that one which is silent holds up no other.
func AskEach[Reply any](g *Globals, brokers []string, ask func(at *Globals) (Reply, error)) []BrokerAnswer[Reply] {
	answers := make([]BrokerAnswer[Reply], len(brokers))
	var asking sync.WaitGroup
	for i, broker := range brokers {
		asking.Go(func() {
			reply, err := ask(g.At(broker))
			answers[i] = BrokerAnswer[Reply]{broker, reply, err}
		})
	}
	asking.Wait()
	return answers
}

// MissingParts is an error that names each broker which gave no answer, or nil if all did.
func MissingParts[Reply any](answers []BrokerAnswer[Reply]) error {
	var failures []error
	for _, answer := range answers {
		if answer.Err != nil {
			failures = append(failures, fmt.Errorf("the part of broker %s is missing: %w", answer.Broker, answer.Err))
		}
	}
	return errors.Join(failures...)
}

// Probe fails if the broker entered is away. It needs only a service's own permissions.
func Probe(ctx context.Context, g *Globals, conn *nats.Conn, service string) error {
	probe := client.New(conn, service, client.WithBroker(g.Broker), client.WithoutWaiting())
	defer probe.Close()
	_, err := Within(ctx, g, conn, 0, probe.Brokers)
	return err
}

// FindAbsent is an error that names each of a service's brokers that is away, or nil if none is.
func FindAbsent(ctx context.Context, g *Globals, conn *nats.Conn, service string, brokers []string) error {
	return MissingParts(AskEach(g, brokers, func(at *Globals) (struct{}, error) {
		return struct{}{}, Probe(ctx, at, conn, service)
	}))
}

// ExplainFallback tells why a post or call that found no broker has not gone through --fallback.
func ExplainFallback(g *Globals, err error) error {
	if len(g.Fallback) == 0 || !errors.Is(err, ErrNoBroker) || errors.Is(err, client.ErrOutcomeUnknown) {
		return err
	}
	const text = "%w. No message goes through --fallback, since that broker would not recognize a repeated id; " +
		"if this is no repeat, you can give %s"
	return fmt.Errorf(text, err, shell.Flag("--broker", g.Fallback[0]))
}

// IsAway reports whether a command has failed for want of its broker.
func IsAway(err error) bool { return errors.Is(err, ErrNoBroker) || errors.Is(err, messages.Timeout) }

// BrokersIn returns the one entered, and then those that run a part of a catalog.
func BrokersIn(catalog *messages.Catalog, entered string) []string {
	var named []string
	for _, service := range catalog.Services {
		named = append(named, service.Brokers...)
		if service.Accept != nil {
			named = append(named, service.Accept.Brokers...)
		}
	}
	for _, source := range catalog.Sources {
		named = append(named, source.Broker)
	}
	for _, schedule := range catalog.Schedules {
		named = append(named, schedule.Broker)
	}
	// The broker entered refuses a name that is not valid, with its place in the file.
	named = slices.DeleteFunc(named, func(name string) bool {
		return name == entered || messages.CheckBrokerName(name) != nil
	})
	slices.Sort(named)
	return append([]string{entered}, slices.Compact(named)...)
}

// ServiceAdvice is for a command that goes to other brokers only for a service.
const ServiceAdvice = "Name a service to cover all its brokers."

// NoteOtherBrokers keeps the result of a command that stays on the broker entered from passing for that of
// all. The advice tells how to reach the others. It fails only if the command would, for want of a broker.
func NoteOtherBrokers(ctx context.Context, g *Globals, advice string) error {
	const mostNamed = 8
	if g.JSON || g.OneBroker {
		return nil
	}
	catalog, err := AskCatalog(ctx, g)
	if IsAway(err) {
		return err
	}
	if err != nil {
		return nil //nolint:nilerr // A user may have the right to the command alone.
	}
	others := BrokersIn(catalog, g.Broker)[1:]
	if len(others) > mostNamed {
		others = append(others[:mostNamed], fmt.Sprintf("%d more", len(others)-mostNamed))
	}
	if len(others) > 0 {
		const text = "This is broker %s alone, and its catalog also names %s. %s"
		g.Note(text, g.Broker, strings.Join(others, ", "), advice)
	}
	return nil
}

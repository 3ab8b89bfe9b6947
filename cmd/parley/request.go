package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
	return []client.Option{client.WithBroker(g.Broker), client.WithFallbacks(g.Fallback...), client.WithoutWaiting()}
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
	var explained error
	blamed, isElsewhere := errors.AsType[*client.BrokerError](err)
	if isElsewhere {
		g = g.at(blamed.Broker)
	}
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, messages.Forbidden) && errors.Is(conn.LastError(), nats.ErrPermissionViolation):
		return reply, fmt.Errorf("%w: use credentials that allow it, or for an inbox, --inbox-prefix", err)
	case ctx.Err() != nil:
		explained = errInterrupted
	case errors.Is(err, client.ErrNoBroker):
		explained = fmt.Errorf("%w %q answers at %s: start it with `parley serve`, or check --broker and --server", errNoBroker, g.Broker, cmp.Or(address, "the NATS server"))
	case limited.Err() != nil:
		explained = messages.Timeout.Errorf("broker %q did not answer within %s: see its log, or raise --timeout", g.Broker, g.Timeout)
	default:
		return reply, err
	}
	if isElsewhere && blamed.Elsewhere > 0 {
		explained = fmt.Errorf("%w; the other brokers have changed %d", explained, blamed.Elsewhere)
	}
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return reply, fmt.Errorf("%w; %w", explained, client.ErrOutcomeUnknown)
	}
	return reply, explained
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

package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/checks"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

func newLine(config *Config) *checks.Line {
	// One caller may hold half of the bytes that all callers together may.
	bytes := min(cmp.Or(config.UnreadBytes, messages.MaxAdmittedBytes), messages.MaxAdmittedBytes) / 2
	return checks.NewLine(checks.Size{Requests: messages.MaxAdmitted, Bytes: bytes})
}

// needsLine reports whether a request could have costly checks, or follow one that has.
func (g *Gateway) needsLine() bool { return g.engine.Catalog().HasCostlyTypes() || !g.line.IsEmpty() }

// senderOf goes by the reply subject, since NATS does not tell a message's connection. A client's reply
// subjects differ only in their last token.
func senderOf(area, rest, replyTo string) checks.Sender {
	var from checks.Sender
	if dot := strings.LastIndexByte(replyTo, '.'); dot >= 0 {
		from.Inbox = replyTo[:dot]
	} else if replyTo != "" {
		from.Inbox = messages.InboxMark
	}
	switch area {
	case "api", "read":
		_, from.Name, _ = strings.Cut(rest, ".")
	case "post", "call":
		from.Name = rest
	}
	return from
}

// admitToLine decodes a request into what its task runs, and submits that once its bodies are checked.
func (g *Gateway) admitToLine(caller *broker.Caller, message *nats.Msg, task engine.Task, run *action) {
	area, rest := g.split(message.Subject)
	from := senderOf(area, rest, caller.ReplyTo)
	isLarge := len(message.Data) > inlineBytes
	var items []*broker.Item
	if !isLarge {
		*run, items = g.decodeForChecks(area, rest, caller, message)
		if len(items) == 0 && !g.line.Holds(from) {
			g.submit(caller, task)
			return
		}
	}
	bytes := task.Bytes
	switch {
	case caller.ReplyTo == "" && (area == "post" || area == "call"):
		// The backlog bounds these: beyond its limit they wait in the spool.
		bytes = 0
	case g.line.HasRoom(from, bytes):
	case caller.ReplyTo != "":
		g.refuseNow(caller, tooBusy())
		return
	default:
		// Without a reply subject it cannot be refused, so it waits. That fails only if the engine has stopped.
		_ = g.awaitLine(context.Background())
	}
	place := g.line.Enter(from, bytes, func() { g.submit(caller, task) })
	if !isLarge {
		g.checkInPlace(place, from.Name, items)
		return
	}
	place.Go(func() {
		*run, items = g.decodeForChecks(area, rest, caller, message)
		// The place is held until this job ends, so nothing is passed on from here.
		g.checkInPlace(place, from.Name, items)
	})
}

// withChecksLeft adds an item to a list if the item has checks left.
func withChecksLeft(items []*broker.Item, item *broker.Item) []*broker.Item {
	if item.Verdicts.Unfinished() || item.Verdicts.NeedsTypes() {
		return append(items, item)
	}
	return items
}

// checkInPlace starts the checks that items have left, and releases their place.
func (g *Gateway) checkInPlace(place *checks.Place, service string, items []*broker.Item) {
	start := func() {
		for _, item := range items {
			if item.Verdicts.Unfinished() {
				place.Go(func() { checks.Finish(g.Logger, item) })
			}
		}
		place.Release()
	}
	findTypes := func(b *broker.Broker) {
		b.FindSendTypes(service, items)
		// Releasing the place may submit a task, which the engine's own goroutine must never wait for.
		place.Go(start)
	}
	needsTypes := slices.ContainsFunc(items, func(item *broker.Item) bool { return item.Verdicts.NeedsTypes() })
	if !needsTypes || !g.engine.Submit(engine.Task{Run: findTypes}) {
		start()
	}
}

// submitSpooled is submitOrWait for a post or call from the spool. It is counted in its step until it is submitted.
func (g *Gateway) submitSpooled(task engine.Task, waited *arrival, item *broker.Item, current *step) bool {
	if !item.Verdicts.Unfinished() && g.line.IsEmpty() {
		return g.submitOrWait(task)
	}
	area, service := g.split(waited.message.Subject)
	submitted := make(chan struct{})
	current.inLine = append(current.inLine, submitted)
	place := g.line.Enter(senderOf(area, service, waited.message.Reply), 0, func() {
		defer close(submitted)
		g.submitOrWait(task)
	})
	g.checkInPlace(place, service, withChecksLeft(nil, item))
	return true
}

// awaitLine returns when all that is in the line now has been submitted.
func (g *Gateway) awaitLine(ctx context.Context) error { return g.await(ctx, g.line.Passed()) }

func (g *Gateway) await(ctx context.Context, signals ...<-chan struct{}) error {
	for _, signal := range signals {
		select {
		case <-signal:
		case <-g.engine.Done():
			return engine.ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

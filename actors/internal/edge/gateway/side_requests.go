package gateway

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

// SideVerb answers an operator's request without the broker, on a goroutine of its own.
type SideVerb func(ctx context.Context, request []byte) (reply []byte, refusal *messages.Error)

// sidePatience ends a side verb whose caller has long given up.
const sidePatience = 30 * time.Second

// admitSideRequest runs the admin requests that wait for I/O on goroutines of their own, so that they hold up no
// others. It reports whether this request is one of those.
func (g *Gateway) admitSideRequest(verb messages.Verb, caller *broker.Caller, message *nats.Msg) bool {
	var run func()
	var apply messages.Apply
	switch side := g.Side[verb]; {
	case side != nil:
		run = func() { g.runSide(side, caller, message.Data) }
	case verb == messages.VerbApply && g.decodeApply(message.Data, &apply) == nil && len(apply.Sources) > 0:
		run = func() { g.applySources(&apply, caller, message) }
	default:
		return false
	}
	select {
	case g.sideRequests <- struct{}{}:
		go func() {
			defer func() { <-g.sideRequests }()
			if failure := g.runInTurn(run); failure != nil {
				g.refuseNow(caller, failure)
			}
		}()
	default:
		g.refuseNow(caller, tooBusy())
	}
	return true
}

// runInTurn lets no side request overtake those that are being checked. It returns the refusal for a panic.
func (g *Gateway) runInTurn(run func()) *messages.Error {
	return inbound.Guard(g.Logger, func() *messages.Error {
		if !g.line.IsEmpty() {
			_ = g.awaitLine(context.Background()) // It fails only if the engine has stopped.
		}
		run()
		return nil
	})
}

func (g *Gateway) decodeApply(data []byte, into *messages.Apply) *messages.Error {
	return inbound.Guard(g.Logger, func() *messages.Error {
		if refusal := g.checkApplySize(messages.VerbApply, data); refusal != nil {
			return refusal
		}
		return messages.DecodeRequest(data, into)
	})
}

func (g *Gateway) runSide(side SideVerb, caller *broker.Caller, request []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), sidePatience)
	defer cancel()
	if reply, refusal := side(ctx, request); refusal != nil {
		g.refuseNow(caller, refusal)
	} else if caller.ReplyTo != "" {
		g.Prepare(&broker.Outgoing{To: caller, Payload: broker.Raw(reply)})()
	}
}

// applySources makes the streams first, so that they are there when the apply is answered.
func (g *Gateway) applySources(apply *messages.Apply, caller *broker.Caller, message *nats.Msg) {
	// A catalog with a mistake makes no stream, and the broker refuses it.
	if _, mistake := g.engine.Catalog().With(&apply.Catalog); mistake == nil {
		if refusal := g.relay.MakeStreams(apply.Sources, apply.DryRun); refusal != nil {
			g.refuseNow(caller, refusal)
			return
		}
	}
	g.submit(caller, engine.Task{Run: g.decode("admin", string(messages.VerbApply), caller, message)})
}

package group

import (
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// ExpireDialog fails a dialog whose lifetime has run out.
type ExpireDialog struct {
	Endpoint events.EndpointID
}

func (e *ExpireDialog) run(g *group) {
	fault := &messages.DialogError{Code: messages.ErrorLifetime, Description: "the dialog's lifetime has run out"}
	g.failDialog(e.Endpoint, fault, nil)
}

// goneAt returns when the broker is to end an endpoint that is being halted, or 0 for never. Its
// service has the whole of the time to handle the error, even one that comes late.
func (g *group) goneAt(l *lane, halted *events.EndpointHalted) int64 {
	if halted.Status != events.EndpointStatus_ENDPOINT_ERROR || l.expiresAt == 0 {
		return 0
	}
	return max(g.clock.Time(l.expiresAt), halted.At) + int64(messages.Linger)
}

// endExpired ends an endpoint that nobody has ended since its lifetime ran out. It waits while the group is locked,
// since the holder may be about to end it.
func (g *group) endExpired(l *lane, held bool) {
	if held {
		const patience = int64(time.Minute)
		g.emitHalted(&events.EndpointHalted{
			Endpoint: l.endpoint.Id, Status: l.status, At: l.haltedAt, GoneAt: g.current.Time + patience,
		})
		return
	}
	g.end(l.endpoint.Side(), Ending{
		How: events.Closing_CLOSING_OUTLIVED, Cause: messages.DeadUnread,
		Reason: "nobody had read it " + messages.Linger.String() + " after its dialog's lifetime ran out",
	})
}

package cli

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages/client"
)

// FollowPause is the time between two tries to reach a broker that is away.
const FollowPause = 250 * time.Millisecond

// Outage is a [client.Outage] that tells the user of a command.
type Outage struct {
	client.Outage
	// stopWaiting ends the receive under way, which a restarted broker would not know.
	stopWaiting atomic.Pointer[context.CancelFunc]
}

// NewOutage is for a command that follows a broker.
func NewOutage(g *Globals) *Outage {
	return &Outage{Outage: client.Outage{
		OnBegin: func(error) { g.Note("parley: broker %q is away; waiting for it to come back", g.Broker) },
		OnEnd:   func(time.Duration) { g.Note("parley: broker %q is back", g.Broker) },
	}}
}

// CancelOnBegin names the receive that an outage must end.
func (o *Outage) CancelOnBegin(cancel context.CancelFunc) { o.stopWaiting.Store(&cancel) }

// Begin tells that the broker has gone, and ends the receive under way.
func (o *Outage) Begin() {
	o.Outage.Begin(client.ErrNoBroker)
	if stop := o.stopWaiting.Load(); stop != nil {
		(*stop)()
	}
}

// WaitOut asks until the broker answers again. It returns false on a failure that is not its absence.
func (o *Outage) WaitOut(ctx context.Context, failure error, ask func() error) bool {
	for ; failure != nil; failure = ask() {
		isAway := errors.Is(failure, client.ErrNoBroker) || errors.Is(failure, context.DeadlineExceeded)
		if !isAway || ctx.Err() != nil {
			return false
		}
		o.Begin()
		time.Sleep(FollowPause)
	}
	o.End()
	return true
}

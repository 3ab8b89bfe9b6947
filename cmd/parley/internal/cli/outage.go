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

// Outage tells, once each, that the broker has gone and that it is back.
type Outage struct {
	g    *Globals
	away atomic.Bool
	// stopWaiting ends the receive under way, which a restarted broker would not know.
	stopWaiting atomic.Pointer[context.CancelFunc]
}

// NewOutage is for a command that follows a broker.
func NewOutage(g *Globals) *Outage { return &Outage{g: g} }

// IsUnderWay reports whether the broker is away now.
func (o *Outage) IsUnderWay() bool { return o.away.Load() }

// CancelOnBegin names the receive that an outage must end.
func (o *Outage) CancelOnBegin(cancel context.CancelFunc) { o.stopWaiting.Store(&cancel) }

// Begin tells that the broker has gone.
func (o *Outage) Begin() {
	if !o.away.Swap(true) {
		o.g.Note("parley: broker %q is away; waiting for it to come back", o.g.Broker)
	}
	if stop := o.stopWaiting.Load(); stop != nil {
		(*stop)()
	}
}

// End tells that the broker is back.
func (o *Outage) End() {
	if o.away.Swap(false) {
		o.g.Note("parley: broker %q is back", o.g.Broker)
	}
}

// WaitOut asks until the broker answers again. It returns false on a failure that is not its absence.
func (o *Outage) WaitOut(ctx context.Context, failure error, ask func() error) bool {
	for ; failure != nil; failure = ask() {
		if away := errors.Is(failure, client.ErrNoBroker) || errors.Is(failure, context.DeadlineExceeded); !away || ctx.Err() != nil {
			return false
		}
		o.Begin()
		time.Sleep(FollowPause)
	}
	o.End()
	return true
}

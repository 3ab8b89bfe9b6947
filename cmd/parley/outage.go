package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages/client"
)

// followPause is the time between two tries to reach a broker that is away.
const followPause = 250 * time.Millisecond

// outage tells, once each, that the broker has gone and that it is back.
type outage struct {
	broker string
	away   atomic.Bool
	// stopWaiting ends the receive under way, which a restarted broker would not know.
	stopWaiting atomic.Pointer[context.CancelFunc]
}

func (o *outage) begin() {
	if !o.away.Swap(true) {
		note("parley: broker %q is away; waiting for it to come back", o.broker)
	}
	if stop := o.stopWaiting.Load(); stop != nil {
		(*stop)()
	}
}

func (o *outage) end() {
	if o.away.Swap(false) {
		note("parley: broker %q is back", o.broker)
	}
}

// waitOut asks until the broker answers again. It returns false on a failure that is not its absence.
func (o *outage) waitOut(ctx context.Context, failure error, ask func() error) bool {
	for ; failure != nil; failure = ask() {
		if away := errors.Is(failure, client.ErrNoBroker) || errors.Is(failure, context.DeadlineExceeded); !away || ctx.Err() != nil {
			return false
		}
		o.begin()
		time.Sleep(followPause)
	}
	o.end()
	return true
}

package actors

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
)

// NextDeadline returns when time alone may next give a worker something to do: a timer, a delayed post,
// a lifetime, a retry, a tick, the TTL of a group's state, the lapse of a lock or the end of a wait for
// a rate. It is the zero time if there is none. A test moves a [ManualClock] there.
func (b *Broker) NextDeadline(ctx context.Context) (time.Time, error) {
	t, err := b.leading()
	if err != nil {
		return time.Time{}, err
	}
	next := make(chan time.Time, 1)
	if err := t.engine.Do(ctx, func(core *broker.Broker) { next <- core.NextDeadline() }); err != nil {
		return time.Time{}, err
	}
	return <-next, nil
}

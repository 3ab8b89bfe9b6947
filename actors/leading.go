package actors

import (
	"context"
	"time"
)

// Settle returns when every request that NATS had routed to the broker, and all that is due by
// the clock, has been run, stored and answered. It lets a test wait without sleeping.
func (b *Broker) Settle(ctx context.Context) error {
	l, err := b.process.Leader()
	if err != nil {
		return err
	}
	return l.Settle(ctx)
}

// NextDeadline returns when time alone may next give a worker something to do: a timer, a delayed post,
// a lifetime, a retry, a tick, the TTL of a group's state, the lapse of a lock or the end of a wait for
// a rate. It is the zero time if there is none. A test moves a [ManualClock] there.
func (b *Broker) NextDeadline(ctx context.Context) (time.Time, error) {
	l, err := b.process.Leader()
	if err != nil {
		return time.Time{}, err
	}
	return l.NextDeadline(ctx)
}

// Snapshot takes a snapshot now, and trims what is then old enough. The broker does both by itself.
func (b *Broker) Snapshot(ctx context.Context) error {
	l, err := b.process.Leader()
	if err != nil {
		return err
	}
	return l.Snapshot(ctx)
}

// Fingerprint returns a digest of all stored state and its position. Locks are not part of it.
func (b *Broker) Fingerprint(ctx context.Context) (string, error) {
	l, err := b.process.Leader()
	if err != nil {
		return "", err
	}
	return l.Fingerprint(ctx)
}

// Verify rebuilds the state from the oldest history that is kept, beside the live one, and checks
// that they are equal.
func (b *Broker) Verify(ctx context.Context) error {
	l, err := b.process.Leader()
	if err != nil {
		return err
	}
	return l.Verify(ctx)
}

package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

// Settle returns when every request that NATS had routed to the broker, and all that is due by
// the clock, has been run, stored and answered. It lets a test wait without sleeping.
func (b *Broker) Settle(ctx context.Context) error {
	t, err := b.leading()
	if err != nil {
		return err
	}
	// Twice, since a reply may bring word that its receiver is gone.
	for range 2 {
		if err := errors.Join(t.gateway.Flush(ctx), t.engine.Settle(ctx)); err != nil {
			return err
		}
	}
	return t.gateway.Flush(ctx)
}

// Fingerprint returns a digest of all stored state and its position. Locks are not part of it.
func (b *Broker) Fingerprint(ctx context.Context) (string, error) {
	image, err := b.freeze(ctx)
	if err != nil {
		return "", err
	}
	return image.Fingerprint()
}

// Verify rebuilds the state from the oldest history that is kept, beside the live one, and checks
// that they are equal.
func (b *Broker) Verify(ctx context.Context) error {
	t, err := b.leading()
	if err != nil {
		return err
	}
	defer t.keeper.Pause()()
	live, err := b.freeze(ctx)
	if err != nil {
		return err
	}
	want, err := live.Fingerprint()
	if err != nil {
		return err
	}
	got, err := b.rebuiltFingerprint(ctx, live.Position)
	if err != nil || got == want {
		return err
	}
	return fmt.Errorf("the journal rebuilds %s, but the live state is %s", got, want)
}

func (b *Broker) rebuiltFingerprint(ctx context.Context, position uint64) (_ string, err error) {
	history, err := rebuild.Kept(ctx, b.Journal())
	if err != nil {
		return "", err
	}
	rebuilt, err := b.scratch(b.config.memory.Past).From(ctx, history.Base())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, rebuilt.Close()) }()
	err = rebuild.Each(ctx, b.Journal().Read, rebuilt.Tail.End, func(record rebuild.Decoded) error {
		wanted := min(uint64(len(record.Entries)), position-rebuilt.Broker.Position())
		return rebuilt.Replay(record.Entries[:wanted])
	})
	if err != nil {
		return "", err
	}
	return rebuilt.Broker.Freeze().Fingerprint()
}

func (b *Broker) freeze(ctx context.Context) (*broker.Image, error) {
	t, err := b.leading()
	if err != nil {
		return nil, err
	}
	frozen := make(chan *broker.Image, 1)
	if err := t.engine.Do(ctx, func(core *broker.Broker) { frozen <- core.Freeze() }); err != nil {
		// The task may run all the same, and an open image keeps deleted rows on disk.
		go func() {
			select {
			case image := <-frozen:
				image.Close()
			case <-t.engine.Done():
			}
		}()
		return nil, err
	}
	return <-frozen, nil
}

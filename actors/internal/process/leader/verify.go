package leader

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

// Fingerprint returns a digest of all stored state and its position.
func (l *Leader) Fingerprint(ctx context.Context) (string, error) {
	image, err := l.freeze(ctx)
	if err != nil {
		return "", err
	}
	return image.Fingerprint()
}

// Verify rebuilds the state from the oldest history that is kept, beside the live one, and checks
// that they are equal.
func (l *Leader) Verify(ctx context.Context) error {
	resume := l.keeper.Pause()
	defer resume()
	live, err := l.freeze(ctx)
	if err != nil {
		return err
	}
	want, err := live.Fingerprint()
	if err != nil {
		return err
	}
	got, err := l.rebuiltFingerprint(ctx, live.Position)
	if err != nil || got == want {
		return err
	}
	return fmt.Errorf("the journal rebuilds %s, but the live state is %s", got, want)
}

func (l *Leader) rebuiltFingerprint(ctx context.Context, position uint64) (_ string, err error) {
	history, err := rebuild.Kept(ctx, l.config.Journal.Reader())
	if err != nil {
		return "", err
	}
	rebuilt, err := l.config.State.Scratch(l.config.Memory.Past).From(ctx, history.Base())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, rebuilt.Close()) }()
	err = rebuild.Each(ctx, l.config.Journal.Reader().Read, rebuilt.Tail.End, func(record rebuild.Decoded) error {
		wanted := min(uint64(len(record.Entries)), position-rebuilt.Broker.Position())
		return rebuilt.Replay(record.Entries[:wanted])
	})
	if err != nil {
		return "", err
	}
	return rebuilt.Broker.Freeze().Fingerprint()
}

func (l *Leader) freeze(ctx context.Context) (*broker.Image, error) {
	frozen := make(chan *broker.Image, 1)
	if err := l.engine.Do(ctx, func(core *broker.Broker) { frozen <- core.Freeze() }); err != nil {
		// The task may run all the same, and an open image keeps deleted rows on disk.
		go func() {
			select {
			case image := <-frozen:
				image.Close()
			case <-l.engine.Done():
			}
		}()
		return nil, err
	}
	return <-frozen, nil
}

package actors

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// Settle returns when every request that NATS had routed to the broker, and all that is due by
// the clock, has been run, stored and answered. It lets a test wait without sleeping.
func (b *Broker) Settle(ctx context.Context) error {
	// Twice, since a reply may bring word that its receiver is gone.
	for range 2 {
		if err := errors.Join(b.gateway.Flush(ctx), b.engine.Settle(ctx)); err != nil {
			return err
		}
	}
	return b.gateway.Flush(ctx)
}

// Fingerprint returns a digest of all stored state and its position. Locks are not part of it.
func (b *Broker) Fingerprint(ctx context.Context) (string, error) {
	image, err := b.freeze(ctx)
	if err != nil {
		return "", err
	}
	return fingerprint(image)
}

// Verify rebuilds the state from the journal, beside the live one, and checks that they are equal.
func (b *Broker) Verify(ctx context.Context) error {
	live, err := b.freeze(ctx)
	if err != nil {
		return err
	}
	rebuilt := broker.New(b.core)
	_, err = b.journal.Read(ctx, persistence.Cursor{}, func(record persistence.Record) error {
		record.Entries = record.Entries[:min(uint64(len(record.Entries)), live.Position-rebuilt.Position())]
		return engine.Replay(rebuilt, record)
	})
	if err != nil {
		return err
	}
	want, liveErr := fingerprint(live)
	got, rebuiltErr := fingerprint(rebuilt.Freeze())
	if err := errors.Join(liveErr, rebuiltErr); err != nil || got == want {
		return err
	}
	return fmt.Errorf("the journal rebuilds %s, but the live state is %s", got, want)
}

func (b *Broker) freeze(ctx context.Context) (*broker.Image, error) {
	frozen := make(chan *broker.Image, 1)
	if err := b.engine.Do(ctx, func(core *broker.Broker) { frozen <- core.Freeze() }); err != nil {
		return nil, err
	}
	return <-frozen, nil
}

func fingerprint(image *broker.Image) (_ string, err error) {
	sum := sha256.New()
	image.Write(func(entry *events.Entry) {
		encoded, failure := proto.MarshalOptions{Deterministic: true}.Marshal(entry)
		err = errors.Join(err, failure)
		sum.Write(encoded)
	})
	totals := image.Totals
	return fmt.Sprintf("position %d with %d endpoints, %d messages, %d keys, digest %x",
		image.Position, totals.Endpoints, totals.Messages, totals.Keys, sum.Sum(nil)[:12]), err
}

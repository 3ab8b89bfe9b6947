package keeper

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// freeze returns the state at the end of a record, and the index of the records since the last snapshot.
func (k *Keeper) freeze(ctx context.Context) (*broker.Image, index.Part, error) {
	frozen := make(chan *broker.Image, 1)
	cut := make(chan index.Part, 1)
	k.unsaved = true
	err := k.engine.DoAndCut(ctx, func(b *broker.Broker) { frozen <- b.Freeze() }, func() {
		cut <- k.tail.Cut()
		k.weight.Store(0)
	})
	if err == nil {
		return <-frozen, <-cut, nil
	}
	// The task may run yet, and an image that stayed open would keep deleted rows in the store.
	go func() {
		select {
		case image := <-frozen:
			image.Close()
		case <-k.engine.Done():
		}
	}()
	return nil, index.Part{}, err
}

func (k *Keeper) snapshot(ctx context.Context) error {
	began := time.Now()
	image, tail, err := k.freeze(ctx)
	if err != nil {
		return err
	}
	defer image.Close()
	journaled := k.journaled.Load()
	if image.Position != uint64(tail.End.Position) {
		return errors.New("a snapshot does not match the end of its record")
	}
	snapshot, _, err := Write(ctx, k.pacedJournal(), image, tail, k.Now())
	if err != nil {
		return err
	}
	k.snapshots = append(k.snapshots, snapshot)
	slices.SortFunc(k.snapshots, func(a, b *persistence.Snapshot) int { return strings.Compare(a.Name, b.Name) })
	k.trusted = snapshot.Name
	k.unsaved = false
	k.snapshotJournaled.Store(journaled)
	k.peakStateBytes.Store(0)
	k.tail.Forget(snapshot.Cursor.Sequence)
	k.Logger.Debug("snapshot taken", "position", image.Position, "bytes", snapshot.Bytes, "state", image.Bytes,
		"took", time.Since(began).Round(time.Millisecond))
	return nil
}

// Write stores an image that stands at the end of a record, and returns the work of loading it.
func Write(
	ctx context.Context, journal *persistence.Journal, image *broker.Image, tail index.Part, now time.Time,
) (_ *persistence.Snapshot, weight int, _ error) {
	var buffer []byte
	var failure error
	var latest *events.Entry
	encode := func(message interface {
		SizeVT() int
		MarshalToSizedBufferVT([]byte) (int, error)
	}) []byte {
		// Requests come first, and would otherwise wait out a time slice at each hop.
		runtime.Gosched()
		size := message.SizeVT()
		buffer = slices.Grow(buffer[:0], size)[:size]
		if _, err := message.MarshalToSizedBufferVT(buffer); err != nil {
			failure = err
		}
		return buffer
	}
	draft := persistence.Draft{
		Cursor: tail.End,
		Time:   image.Time(),
		Taken:  now,
		Err:    func() error { return failure },
		State: func(yield func([]byte) bool) {
			err := image.Write(func(entry *events.Entry) bool {
				latest = entry
				encoded := encode(entry)
				weight += index.Weight([]*events.Entry{entry}, len(encoded))
				return yield(encoded)
			})
			failure = errors.Join(failure, err)
		},
		Index: func(yield func([]byte) bool) {
			err := tail.Each(func(stretch *events.Stretch) bool { return yield(encode(stretch)) })
			failure = errors.Join(failure, err)
		},
	}
	snapshot, err := journal.WriteSnapshot(ctx, index.Describe(draft, func() *events.Entry { return latest }))
	return snapshot, weight, err
}

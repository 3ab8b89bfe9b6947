package keeper

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/actors/internal/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// snapshotsPerWindow is how many snapshots a quiet broker takes in its history window, since the
// journal can be trimmed only at one.
const snapshotsPerWindow = 7

func (k *Keeper) snapshotDue(ctx context.Context) bool {
	weight, due, since := k.weight.Load(), k.dueWeight.Load(), k.since
	var lastBytes uint64
	if count := len(k.snapshots); count > 0 {
		since, lastBytes = k.snapshots[count-1].Taken, k.snapshots[count-1].Bytes
	}
	free, known := k.Free(ctx)
	if known && free < 2*lastBytes+messages.MaxEntryBytes {
		return false
	}
	// A full broker writes nothing that would bring on the two snapshots that a trim needs.
	if known && k.isLow(free) && k.journalBytes() > max(k.MinFreeBytes/8, 2*lastBytes) && (weight > 0 || !k.lastTwoMatch()) {
		return true
	}
	// What a broker deletes leaves the disk only behind two later snapshots, so age calls for one
	// even when nothing has happened.
	// One that was taken while the clock was ahead would not age, so a time to come counts too.
	age := k.Now().Sub(since).Abs()
	aged := age >= max(k.History/snapshotsPerWindow, time.Minute) && (weight > 0 || !k.atRest())
	return aged || weight >= due || k.unsaved || k.exposed()
}

// exposed tells that the loss of a snapshot has left the latest without a stand-in.
func (k *Keeper) exposed() bool {
	count := len(k.snapshots)
	return (count >= 2 || k.figures.Load().OldestPosition > 0) && !apart(k.snapshots[max(0, count-2):])
}

// journalBytes is the room that the records took at the last round.
func (k *Keeper) journalBytes() uint64 {
	bytes := k.figures.Load().Stored
	for _, snapshot := range k.snapshots {
		bytes -= min(bytes, snapshot.Bytes)
	}
	return bytes
}

func (k *Keeper) lastTwoMatch() bool {
	count := len(k.snapshots)
	return count >= 2 && k.snapshots[count-1].Cursor == k.snapshots[count-2].Cursor
}

// atRest tells that the last two snapshots, which always stay, hold nothing of the records before them,
// not even the hashes in an index.
func (k *Keeper) atRest() bool {
	return k.lastTwoMatch() && !k.snapshots[len(k.snapshots)-2].HasIndex()
}

func (k *Keeper) snapshot(ctx context.Context) error {
	began, frozen, cut := time.Now(), make(chan *broker.Image, 1), make(chan index.Part, 1)
	if err := k.engine.DoAndCut(ctx, func(b *broker.Broker) { b.StartFreeze(func(image *broker.Image) { frozen <- image }) }, func() {
		cut <- k.tail.Cut()
		k.weight.Store(0)
	}); err != nil {
		return err
	}
	tail := <-cut
	k.unsaved = true
	var image *broker.Image
	select {
	case image = <-frozen:
	case <-k.engine.Done():
		return engine.ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
	if image.Position != uint64(tail.End.Position) {
		return errors.New("a snapshot does not match the end of its record")
	}
	snapshot, weight, err := Write(ctx, k.Journal, image, tail, k.Now())
	if err != nil {
		return err
	}
	k.snapshots, k.sound, k.unsaved = append(k.snapshots, snapshot), snapshot.Name, false
	k.tail.Forget(snapshot.Cursor.Sequence)
	slices.SortFunc(k.snapshots, func(a, b *persistence.Snapshot) int { return strings.Compare(a.Name, b.Name) })
	k.setDue(weight)
	k.Logger.Debug("snapshot taken", "position", image.Position, "bytes", snapshot.Bytes, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// Write stores an image that stands at the end of a record, and returns the work of loading it.
func Write(ctx context.Context, journal *persistence.Journal, image *broker.Image, tail index.Part, now time.Time) (_ *persistence.Snapshot, weight int, _ error) {
	var buffer []byte
	var failure error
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
	snapshot, err := journal.WriteSnapshot(ctx, persistence.Draft{
		Cursor: tail.End, Time: image.Time(), Taken: now,
		State: func(yield func([]byte) bool) {
			wanted := true
			image.Write(func(entry *events.Entry) {
				if wanted {
					wanted = yield(encode(entry))
					weight += index.Weight([]*events.Entry{entry}, len(buffer))
				}
			})
		},
		Index: func(yield func([]byte) bool) {
			err := tail.Each(func(stretch *events.Stretch) bool { return yield(encode(stretch)) })
			failure = errors.Join(failure, err)
		},
	})
	if err == nil && failure != nil {
		err = errors.Join(failure, journal.RemoveSnapshot(ctx, snapshot.Name))
	}
	return snapshot, weight, err
}

// Package keeper looks after a leader's store: it takes snapshots, trims history, and tells the
// broker when the disk runs low.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/background"
	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/actors/internal/index"
	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

const (
	roundInterval = time.Second
	diskInterval  = 200 * time.Millisecond
	// failurePause keeps a fault that lasts from taking the processor.
	failurePause = 5 * time.Second
)

// Config holds the parts of a keeper.
type Config struct {
	Journal *persistence.Journal
	// History and HistoryBytes bound what is kept beyond the last two snapshots.
	History      time.Duration
	HistoryBytes uint64
	MinFreeBytes uint64
	// Free returns the room left for the journal, if that is known.
	Free   func(context.Context) (bytes uint64, known bool)
	Now    func() time.Time
	Logger *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Config
	engine *engine.Engine
	// tail belongs to the goroutine that appends.
	tail *index.Tail
	// weight is the tail's, and dueWeight where it calls for a snapshot.
	weight, dueWeight atomic.Int64
	due               chan struct{}
	latest            atomic.Uint64
	free              atomic.Pointer[uint64]
	figures           atomic.Pointer[messages.Resources]

	// trimming is held for each step of a trim.
	trimming  sync.Mutex
	heldUntil time.Time

	// working guards the rest, and keeps to one snapshot or trim at a time.
	working sync.Mutex
	listed  bool
	// snapshots are oldest first.
	snapshots []*persistence.Snapshot
	// bad are those that are known to be, and have yet to be removed.
	bad []string
	// sound is the latest snapshot that this process has written or loaded.
	sound string
	// unsaved tells that the tail has been cut for a snapshot that failed.
	unsaved bool
	// since is what the age for the first snapshot counts from.
	since time.Time
}

// New returns the keeper of a state that is about to lead.
func New(config Config, state *rebuild.State) *Keeper {
	k := &Keeper{Config: config, tail: state.Tail, due: make(chan struct{}, 1), bad: state.Bad, since: config.Now()}
	if state.Base != nil {
		k.sound = state.Base.Name
	}
	// A broker that is restarted often would otherwise never take its first snapshot, nor trim.
	if state.Tail.FirstTime != 0 {
		k.since = events.Time(min(state.Tail.FirstTime, events.Nanos(k.since)))
	}
	k.weight.Store(int64(state.Tail.Weight))
	k.setDue(state.BaseWeight)
	k.figures.Store(&messages.Resources{})
	return k
}

// setDue keeps both the time of a restart and the share of the disk's work that snapshots take in bounds.
func (k *Keeper) setDue(snapshotWeight int) {
	// A small history would otherwise be overrun by what lies between two snapshots.
	k.dueWeight.Store(max(int64(min(messages.SnapshotWeight, k.HistoryBytes/4)), int64(snapshotWeight/2), 1))
}

// Stored is for [engine.Config].
func (k *Keeper) Stored(entries []*events.Entry, bytes int, end persistence.Cursor) {
	k.tail.Add(entries, bytes, end)
	if k.weight.Store(int64(k.tail.Weight)); k.weight.Load() >= k.dueWeight.Load() {
		background.Signal(k.due)
	}
}

// Start looks after an engine's store until stop is called.
func (k *Keeper) Start(driven *engine.Engine) (stop func()) {
	k.engine = driven
	// The first look comes before any request.
	pressure := k.checkDisk(context.Background(), broker.Roomy)
	return background.Spawn(context.Background(), func(ctx context.Context) {
		for ticks := time.Tick(diskInterval); wait(ctx, ticks, nil); {
			pressure = k.checkDisk(ctx, pressure)
		}
	}, func(ctx context.Context) {
		for ticks := time.Tick(roundInterval); ctx.Err() == nil; wait(ctx, ticks, k.due) {
			if err := k.Round(ctx, false); err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrStopped) {
				k.Logger.Error("the store could not be looked after; trying again", "error", err)
				background.Pause(ctx, failurePause)
			}
		}
	})
}

func wait(ctx context.Context, ticks <-chan time.Time, bell <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-ticks:
	case <-bell:
	}
	return ctx.Err() == nil
}

func (k *Keeper) checkDisk(ctx context.Context, before broker.Pressure) broker.Pressure {
	free, known := k.Free(ctx)
	if !known {
		return before
	}
	k.free.Store(&free)
	pressure := broker.Roomy
	switch {
	case free < k.MinFreeBytes/2:
		pressure = broker.Exhausted
	case free < k.MinFreeBytes:
		pressure = broker.Short
	}
	if pressure == before || !k.engine.Submit(engine.Task{Run: func(b *broker.Broker) { b.SetDisk(pressure) }}) {
		return before
	}
	if pressure == broker.Roomy {
		k.Logger.Info("the disk has room again", "free", free)
	} else {
		k.Logger.Error("the disk is nearly full, so new work is refused", "free", free, "min_free", k.MinFreeBytes)
	}
	return pressure
}

// Round takes a snapshot if one is due, or forced, and then trims what it may.
func (k *Keeper) Round(ctx context.Context, force bool) (err error) {
	k.working.Lock()
	defer k.working.Unlock()
	figures := *k.figures.Load()
	if err = k.list(ctx); err == nil {
		// A snapshot that fails for lack of room must not keep the trim from making some.
		if force || k.snapshotDue(ctx) {
			err = k.snapshot(ctx)
		}
		err = cmp.Or(err, k.trim(ctx, &figures))
	}
	if figures.Problem = ""; err != nil {
		figures.Problem, k.listed = messages.Clip(err.Error(), messages.MaxReasonBytes), false
	}
	k.figures.Store(&figures)
	return err
}

// Latest returns the sequence of the record at which the latest snapshot stands.
func (k *Keeper) Latest() uint64 { return k.latest.Load() }

// Hold keeps history from being trimmed for a while. No trim is under way when it returns.
func (k *Keeper) Hold() {
	k.trimming.Lock()
	defer k.trimming.Unlock()
	k.heldUntil = time.Now().Add(messages.TrimHold)
}

// Pause stops snapshots and trims until resume is called.
func (k *Keeper) Pause() (resume func()) {
	k.working.Lock()
	return k.working.Unlock
}

// Describe fills in what the keeper knows.
func (k *Keeper) Describe(resources *messages.Resources) {
	figures := *k.figures.Load()
	figures.Memory, figures.MaxMemory, figures.LostPosts = resources.Memory, resources.MaxMemory, resources.LostPosts
	figures.FreeDisk, figures.MinFreeDisk = k.free.Load(), k.MinFreeBytes
	*resources = figures
}

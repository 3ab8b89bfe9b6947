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

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

const (
	roundInterval = time.Second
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
	Free func(context.Context) (bytes uint64, known bool)
	// Store, if set, returns the size of the state's store and, if the journal is elsewhere, its disk.
	Store  func() (bytes uint64, ownDisk Disk)
	Now    func() time.Time
	Logger *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Config
	engine *engine.Engine
	// tail belongs to the goroutine that calls Stored.
	tail *index.Tail
	// weight is the tail's.
	weight atomic.Int64
	// journaled counts the bytes of records, and snapshotJournaled is where it stood at the latest snapshot.
	journaled, snapshotJournaled atomic.Uint64
	// peakStateBytes is the most that stateBytes has been since the latest snapshot.
	stateBytes, peakStateBytes atomic.Uint64
	due                        chan struct{}
	// latest is the sequence of the latest snapshot.
	latest  atomic.Uint64
	figures atomic.Pointer[messages.Resources]

	// running ends when the keeper stops. The stop then waits until no caller of Attend holds attended.
	running  context.Context
	attended sync.RWMutex

	// measuring keeps a slow measurement of the disk from replacing a later one.
	measuring sync.Mutex
	usage     atomic.Pointer[diskUsage]
	// latestBytes and written are for the next measurement; see [diskUsage].
	latestBytes atomic.Pointer[[2]uint64]
	written     atomic.Uint64

	// trimming is held while the start of history moves.
	trimming  sync.Mutex
	heldUntil time.Time

	// working guards the rest, and keeps to one snapshot or trim at a time.
	working sync.Mutex
	listed  bool
	// failure is that of the last round.
	failure error
	// extent is the journal's, as it was last read.
	extent persistence.Extent
	// snapshots are oldest first.
	snapshots []*persistence.Snapshot
	// bad names the snapshots that are known to be damaged, and have yet to be removed.
	bad []string
	// trusted is the latest snapshot that this process has written or loaded.
	trusted string
	// unsaved tells that the tail has been cut for a snapshot that failed.
	unsaved bool
	// snapshotsOwed counts the snapshots that must be taken because of damage.
	snapshotsOwed int
	// since is when the wait for the first snapshot began.
	since time.Time
}

// New returns the keeper of a state that is about to lead.
func New(config Config, state *rebuild.State) *Keeper {
	k := &Keeper{Config: config, tail: state.Tail, due: make(chan struct{}, 1), bad: state.Bad, since: config.Now()}
	if state.Base != nil {
		k.trusted = state.Base.Name
	}
	// A broker that is restarted often would otherwise never take its first snapshot, nor trim.
	if state.Tail.FirstTime != 0 {
		k.since = events.Time(min(state.Tail.FirstTime, events.Nanos(k.since)))
	}
	k.weight.Store(int64(state.Tail.Weight))
	// The size of the records since the latest snapshot is not kept. Their weight is an upper bound.
	k.journaled.Store(uint64(state.Tail.Weight))
	k.stateBytes.Store(state.Broker.StateBytes())
	k.figures.Store(&messages.Resources{})
	k.usage.Store(&diskUsage{})
	k.latestBytes.Store(&[2]uint64{})
	return k
}

// OnStored is for [engine.Config].
func (k *Keeper) OnStored(notes *index.Notes, bytes int, end persistence.Cursor) {
	k.tail.AddNoted(notes, bytes, end)
	k.weight.Store(int64(k.tail.Weight))
	disk := k.usage.Load()
	journaled := k.journaled.Add(uint64(bytes + recordOverheadBytes))
	if disk.isOutdated(journaled) || k.journalOutweighsState() {
		background.Signal(k.due)
	}
}

// Start looks after an engine's store until stop is called.
func (k *Keeper) Start(driven *engine.Engine) (stop func()) {
	k.engine = driven
	// The first measurement comes before any request.
	k.measure(context.Background())
	running, cancel := context.WithCancel(context.Background())
	k.running = running
	stopWork := background.Spawn(running, k.watchDisk, k.runRounds)
	return func() {
		cancel()
		stopWork()
		k.attended.Lock()
		defer k.attended.Unlock()
	}
}

func (k *Keeper) runRounds(ctx context.Context) {
	for ticks := time.Tick(roundInterval); ctx.Err() == nil; wait(ctx, ticks, k.due) {
		err := k.Round(ctx, false)
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, engine.ErrStopped):
		case errors.Is(err, ErrNoRoom):
			// watchDisk has logged that the disk is full.
			background.Pause(ctx, roundInterval)
		default:
			k.Logger.Error("the store could not be looked after; trying again", "error", err)
			background.Pause(ctx, failurePause)
		}
	}
}

func wait(ctx context.Context, ticks <-chan time.Time, bell <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-ticks:
	case <-bell:
	}
	return ctx.Err() == nil
}

// Round takes a snapshot if one is due, or forced, and trims what it may.
func (k *Keeper) Round(ctx context.Context, force bool) error {
	k.working.Lock()
	defer k.working.Unlock()
	return k.round(ctx, force, keepWindow)
}

func (k *Keeper) round(ctx context.Context, force bool, keep retention) (err error) {
	defer func() {
		k.failure = err
		k.listed = k.listed && err == nil
		k.publish()
	}()
	if err := k.list(ctx); err != nil {
		return err
	}
	k.recount(ctx)
	// A trim that makes room comes first. If it fails, a new snapshot may be the cure.
	trimErr := k.trim(ctx, keep)
	disk := k.usage.Load()
	if !force && !k.snapshotDue(disk) {
		return trimErr
	}
	if !disk.fitsSnapshot(k.stateBytes.Load(), k.extent.Bytes) {
		return ErrNoRoom
	}
	// A large snapshot takes long, so status gets the figures first.
	k.publish()
	defer k.recount(ctx)
	if err := k.snapshot(ctx); err != nil {
		return err
	}
	k.snapshotsOwed = max(0, k.snapshotsOwed-1)
	// Freeing space may take another snapshot.
	background.Signal(k.due)
	return cmp.Or(trimErr, k.trim(ctx, keep))
}

// publish updates the figures that status shows.
func (k *Keeper) publish() {
	figures := messages.Resources{Snapshots: len(k.snapshots), History: historyBytes(k.extent, k.snapshots)}
	for i, snapshot := range k.snapshots {
		figures.SnapshotPosition = uint64(snapshot.Cursor.Position)
		k.latest.Store(snapshot.Cursor.Sequence)
		if i == 0 && k.extent.First > 1 {
			figures.OldestPosition = figures.SnapshotPosition
		}
	}
	latest := latestSizes(k.snapshots)
	figures.LatestSnapshots = latest[0] + latest[1]
	figures.Stored = figures.History + figures.LatestSnapshots
	if k.failure != nil {
		figures.Problem = messages.Clip(k.failure.Error(), messages.MaxReasonBytes)
	}
	k.figures.Store(&figures)
}

// Latest returns the sequence of the record at which the latest snapshot stands.
func (k *Keeper) Latest() uint64 { return k.latest.Load() }

// Hold keeps history from being trimmed for a while. Its start is not moving when Hold returns.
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
	figures := k.figures.Load()
	resources.Stored = figures.Stored
	resources.LatestSnapshots = figures.LatestSnapshots
	resources.History = figures.History
	resources.Snapshots = figures.Snapshots
	resources.SnapshotPosition = figures.SnapshotPosition
	resources.OldestPosition = figures.OldestPosition
	resources.Problem = figures.Problem

	disk := k.usage.Load()
	resources.StateStore = disk.storeBytes
	resources.MinFreeDisk = k.MinFreeBytes
	resources.ReservedDisk = k.Reserve()
	if disk.journal.Known {
		resources.FreeDisk = new(disk.journal.Free)
	}
}

// Package broker is the broker actor. It puts all requests in one order, spreads each over the
// group and scope actors and the other parts of the state that it concerns, and keeps or undoes it
// as a whole.
//
// The package is deterministic. It has no clock or network: time comes with each call, and what must
// be stored and sent is handed back as [Work]. It reads a store, but what is there never shows.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/scope"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Config describes a broker.
type Config struct {
	Name   string
	Limits messages.Limits
	Logger *slog.Logger
	// CacheBytes bounds the rows in memory. With zero there is no bound, and no write-back falls due.
	CacheBytes int
	// MaxMemory is only shown in a status.
	MaxMemory int
	// Outside tells that the room for the journal is that of a NATS account, and not of a disk.
	Outside bool
	// RealClock tells that its time is the host's, and so comes in short steps for as long as it runs.
	RealClock bool
	// Describe, if set, adds to a status what is known only outside the broker. It must not block.
	Describe func(*messages.Status)
}

// Broker is the broker actor and its children. Only one goroutine at a time may use it.
type Broker struct {
	config Config
	parts
	// catalog is compiled from the declared row.
	catalog *catalog.Catalog
	now     int64
	work    Work
	broken  error

	// recorder is nil while entries are handed back with the work.
	recorder Recorder

	system   *actor.ActorSystem
	runQueue runqueue.Queue
	pid      *actor.PID
	reused   reusedCommands

	// advisories and newLetters are those of the current entry.
	advisories []messages.Advisory
	newLetters []newLetters
	// settling is set while rows are changed in a way that cannot be undone.
	settling bool

	leader
}

// leader is what a broker that leads holds in memory only.
type leader struct {
	epoch  uint64
	forked bool
	locks  *locks.Locks
	readers
	jobs      []job
	disk      Pressure
	diskJudge func(*Broker) Pressure
	lostPosts uint64
	flows     map[string]*Traffic
	callers   map[events.EndpointID][]*Caller
	reports   map[relayName]Report
	// reviewFrom is where [Broker.reviewLimits] goes on, while reviewsLeft.
	reviewFrom  table.Name
	reviewsLeft bool
	// runningSince is the end of the last time in which no broker ran. Ticks before it have been missed.
	runningSince change.Deadline
	// ticksWaitUntil is when to try again a tick that the disk had no room for.
	ticksWaitUntil change.Deadline

	courier couriers
	// roundRobin counts, for each spread service, the messages that could go to any of its brokers.
	roundRobin map[string]int
	// termsDigests are by revision.
	termsDigests map[uint64]uint64
	// callDigest is that of the current call.
	callDigest []byte
}

// reusedCommands spare a turn its allocations. Each is finished with before the next of its kind is sent.
type reusedCommands struct {
	commit       commit
	consume      group.Consume
	setState     group.SetState
	send         group.Send
	post         group.Post
	transmission group.Transmission
	close        group.Close
	selection    group.Select
	run          scope.Run
}

// reuse fills in a command that is kept for that.
func reuse[Command any](kept *Command, command Command) *Command {
	*kept = command
	return kept
}

// New returns an empty broker with no disk. [Broker.Replay] its journal, then [Broker.Lead].
func New(config Config) *Broker {
	b, err := Open(config, table.NewMemory())
	if err != nil {
		panic(err)
	}
	return b
}

// Open is like [New] for the broker that was last written back to a store, which may be empty.
// Closing the store is left to the caller.
func Open(config Config, store table.Store) (*Broker, error) {
	b := &Broker{config: config, leader: leader{
		locks: locks.New(0), readers: readers{queues: map[string]*queue{}}, flows: map[string]*Traffic{},
		callers: map[events.EndpointID][]*Caller{}, reports: map[relayName]Report{},
	}}
	if err := recovered(func() { b.load(store) }); err != nil {
		return nil, fmt.Errorf("open the state: %w", err)
	}
	// Failures are logged here, with their stacks; protoactor's own log adds nothing.
	silent := func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	b.system = actor.NewActorSystem(actor.WithLoggerFactory(silent))
	supervisor := actor.WithSupervisor(actor.NewRestartingStrategy())
	b.pid = b.system.Root.Spawn(actor.PropsFromFunc(b.receiveStep, b.runQueue.Option(), supervisor))
	b.runQueue.Drain()
	return b, nil
}

func (b *Broker) load(store table.Store) {
	b.parts = newParts(table.Open(store, b.config.CacheBytes), &b.runQueue)
	b.dead.Advise = b.adviseDead
	b.scheduler.LimitsOf = func(service string) *catalog.Limits { return b.catalog.Limits(service) }
	b.catalog = catalog.Empty()
	if stored := b.declared.Get().json; stored != nil {
		b.compile(stored)
	}
	b.declared.Edit().compiled = b.catalog
	b.now = b.progress.Get().time
	for _, restored := range b.progress.Get().restores {
		b.change.VersionOffset = restored.VersionOffset
	}
}

// recovered returns the panic of a function as an error.
func recovered(do func()) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = runqueue.Failure(reason)
		}
	}()
	do()
	return nil
}

// SetOrigin sets the number that goes into the ids of the messages made from now on. Drawn at random
// for each leader, it keeps them apart from those of any other broker, copy or fork.
func (b *Broker) SetOrigin(origin uint64) { b.change.Origin = origin }

// Lead makes the broker take requests, under an epoch that no earlier leader had.
func (b *Broker) Lead(epoch uint64) {
	b.epoch = epoch
	b.locks = locks.New(epoch)
	b.scheduler.Lead(epoch)
	b.mustRun(func() {
		b.startJob(b.resetHolds())
		b.scheduler.Changed = b.groupChanged
		b.inheritLimits()
		b.resumeLinkCleanUps()
		for name := range b.scheduler.Services("") {
			b.recheckActivation(b.queue(string(name)))
			b.finishDrop(string(name))
		}
	})
	// A first sweep announces the work that waits, and answers calls.
	b.jobs = append(b.jobs, func() bool { return true })
}

// SetLimits replaces those of the configuration.
func (b *Broker) SetLimits(limits messages.Limits) { b.config.Limits = limits }

// Catalog returns the present catalog.
func (b *Broker) Catalog() *catalog.Catalog { return b.catalog }

// Now returns the latest time that the broker has been given or has replayed.
func (b *Broker) Now() time.Time { return events.Time(b.now) }

// present returns the current time on the clock of deadlines, which is never set back.
func (b *Broker) present() change.Deadline { return b.clock.Deadline(b.now) }

// Advance sets the time of the calls that follow. It never runs backwards; see [Broker.SetTime].
func (b *Broker) Advance(now time.Time) {
	// A real clock that moves by more has leapt, or its host has slept.
	const longestStep = int64(time.Minute)
	wasAway := b.config.RealClock && now.UnixNano()-b.now > longestStep
	b.now = max(b.now, now.UnixNano())
	if b.epoch != 0 && b.scheduler.LedAt == 0 {
		b.scheduler.LedAt = b.present()
		wasAway = true
	}
	if wasAway {
		b.runningSince = b.present()
	}
}

// Err tells why the broker's rows can no longer be trusted, if they cannot. Its work must then
// not be stored. It wraps [table.ErrStore] if the store is to blame.
func (b *Broker) Err() error { return b.broken }

// step is the broker actor's message.
type step = runqueue.Ask[func()]

// run has the broker actor do one thing, and lets every actor finish.
func (b *Broker) run(do func()) error {
	if b.broken != nil {
		return b.broken
	}
	message := &step{Command: do}
	b.system.Root.Send(b.pid, message)
	b.runQueue.Drain()
	return message.Failure
}

// mustRun is run for a step that has no caller to refuse, and that would fail again if retried.
func (b *Broker) mustRun(do func()) {
	if err := b.run(do); err != nil {
		b.broken = err
	}
}

// receiveStep handles its own panics, since a restart of this actor would stop all its children.
func (b *Broker) receiveStep(ctx actor.Context) {
	message, ok := ctx.Message().(*step)
	if !ok {
		return
	}
	b.runQueue.Parent = ctx
	b.dead.StartStep()
	message.Failure = recovered(func() {
		message.Command()
		b.tables.Tidy()
	})
	switch {
	case message.Failure == nil:
	case b.settling, errors.Is(message.Failure, table.ErrStore):
		b.broken = message.Failure
	default:
		b.broken = recovered(b.undo)
	}
}

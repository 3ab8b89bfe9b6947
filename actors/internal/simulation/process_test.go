package simulation

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	core  = broker.Config{
		Name:   "main",
		Limits: messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes},
		Logger: quiet,
	}
)

// engineStep names the call with which an engine waits for its turn.
const engineStep = "step"

// process is one life of a broker, from its start to its crash.
type process struct {
	*world
	id      int
	alive   context.Context
	kill    context.CancelFunc
	journal *persistence.Journal
	// skew is how far its clock is from the scheduler's.
	skew atomic.Int64
	// stalledUntil is the step before which none of its calls is picked.
	stalledUntil int

	// store is replaced if the one that it finds is of no use.
	store atomic.Pointer[faultyStore]

	// These are set once it leads.
	state       *rebuild.State
	halting     bool
	epoch       string
	broker      *broker.Broker
	epochNumber uint64
	// ledAt is the scheduler's time. firstReading is the broker's in its first step, or a little earlier.
	ledAt        time.Time
	firstReading atomic.Int64
	engine       *engine.Engine
	keeper       *keeper.Keeper
	auditing     bool
	keeping      bool
	// holders are all that it has made.
	holders []*holder
	// scanned is its latest answer to a scan.
	scanned []messages.NamedGroupState
	// committed are the transactions' commits that it has acknowledged.
	committed map[*exchange]bool

	// Its goroutines leave these for the scheduler.
	mutex   sync.Mutex
	calls   []*call
	sent    []sent
	reports []func()
}

type call struct {
	from   *process
	what   string
	effect func() answer
	answer chan answer
}

func (c *call) reachesJournal() bool { return c.what != engineStep && c.what != storeWrite }

type sent struct {
	to   string
	data []byte
	err  error
}

func post[T any](p *process, box *[]T, item T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	*box = append(*box, item)
}

func collect[T any](p *process, box *[]T) (items []T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	items, *box = *box, nil
	return items
}

func (p *process) reach(ctx context.Context, what string, effect func() answer) answer {
	c := &call{from: p, what: what, effect: effect, answer: make(chan answer, 1)}
	post(p, &p.calls, c)
	select {
	case got := <-c.answer:
		return got
	case <-ctx.Done():
		return answer{err: ctx.Err()}
	case <-p.alive.Done():
		return answer{err: persistence.ErrClosed}
	}
}

func (p *process) now() time.Time { return time.Now().Add(time.Duration(p.skew.Load())) }

// turnClock makes an engine wait for the scheduler at each step, since each reads the clock once.
type turnClock struct {
	*process
	started bool
}

func (c *turnClock) Now() time.Time {
	if c.started {
		c.reach(context.Background(), engineStep, func() answer { return answer{} })
	}
	reading := c.now()
	if c.started {
		c.firstReading.CompareAndSwap(0, max(reading.UnixNano(), events.Nanos(c.broker.Now())))
	}
	c.started = true
	return reading
}

func (p *process) firstStep() time.Time { return events.Time(p.firstReading.Load()) }

func (c *turnClock) At(when time.Time, ring func()) func() {
	wait := when.Sub(c.now())
	if wait <= 0 {
		// A timer would ring on a goroutine of its own, and race with the engine.
		ring()
		return func() {}
	}
	timer := time.AfterFunc(min(wait, time.Second), ring)
	return func() { timer.Stop() }
}

func (w *world) start() {
	w.tally["start"]++
	p := &process{world: w, id: w.tally["start"], committed: map[*exchange]bool{}}
	p.alive, p.kill = context.WithCancel(context.Background())
	p.journal = persistence.New(storage{&w.disk, p.reach}, "", quiet)
	p.skew.Store(int64(w.drawSkew()))
	kept := p.openStore(w.keptStore())
	w.processes = append(w.processes, p)
	go func() {
		state, writer, err := p.recover(kept)
		post(p, &p.reports, func() {
			if err != nil {
				w.failedStart = err
				p.crash("failed start")
			} else {
				p.lead(state, writer)
			}
		})
	}()
}

func (p *process) recover(kept table.Store) (*rebuild.State, *persistence.Writer, error) {
	builder := rebuild.Builder{Reader: p.journal.Reader, Core: core}
	builder.Core.CacheBytes = p.cacheBytes
	builder.NewStore = func() (table.Store, error) { return p.openStore(table.NewMemory()), nil }
	load := builder.Load
	if p.steadyStores {
		builder.Reader = p.disk.faultless()
		load = func(ctx context.Context, kept table.Store) (*rebuild.State, error) {
			return loadUnseen(ctx, builder, kept)
		}
	}
	state, err := load(p.alive, kept)
	if err != nil {
		return nil, nil, err
	}
	for {
		writer, err := p.journal.Lead(p.alive, state.Tail.End, state.Apply)
		if !errors.Is(err, persistence.ErrFenced) {
			return state, writer, err
		}
	}
}

// loadUnseen hides from the keeper whether a state came from a store or from a snapshot. It would
// otherwise check a snapshot that has not been loaded, with calls that are in the trace.
func loadUnseen(ctx context.Context, builder rebuild.Builder, kept table.Store) (*rebuild.State, error) {
	history, err := rebuild.Kept(ctx, builder.Reader)
	if err != nil {
		return nil, err
	}
	state, err := builder.Load(ctx, kept)
	if err == nil {
		state.Base = history.Latest()
		state.Bad = nil
	}
	return state, err
}

func (p *process) lead(state *rebuild.State, writer *persistence.Writer) {
	p.note("lead", p.id, int(writer.Epoch()))
	if state.Resumed.Sequence > 0 {
		p.tally["start from a store"]++
	} else if state.Base != nil {
		p.tally["start from a snapshot"]++
	}
	p.claim("a restart", inspect(state.Broker))
	p.state = state
	state.Tail.Add(nil, 0, writer.Cursor())
	p.broker = state.Broker
	p.epoch = strconv.Itoa(int(writer.Epoch()))
	p.epochNumber = uint64(writer.Epoch())
	p.ledAt = time.Now()
	p.leaders = append(p.leaders, p)
	p.broker.SetOrigin(p.epochNumber)
	// Each delivery then has the time at which it was decided.
	p.broker.StampDeliveries()
	p.broker.Lead(p.epochNumber)
	p.keeper = keeper.New(keeper.Config{
		Journal: p.journal, History: time.Hour, HistoryBytes: 1, Now: p.now, Logger: quiet,
		Free: func(context.Context) (uint64, bool) { return 0, false },
	}, state)
	p.engine = engine.Start(engine.Config{
		Broker:      p.broker,
		State:       state,
		Journal:     writer,
		RecordBytes: p.journal.MaxRecordBytes(),
		Clock:       &turnClock{process: p},
		Shared:      true,
		OnStored:    p.noteStored,
		Prepare: func(out *broker.Outgoing) func() {
			data, err := out.Payload.Encode()
			message := sent{out.To.ReplyTo, data, err}
			return func() { post(p, &p.sent, message) }
		},
	})
	// The keeper's own loop is ended at its first call, so that the seed times its rounds.
	stop := p.keeper.Start(p.engine)
	synctest.Wait()
	stop()
	p.engine.Submit(engine.Task{Run: func(b *broker.Broker) { b.HandleAdmin(&broker.Caller{}, p.applyCatalog) }})
	if p.company == withCrowd {
		p.engine.Submit(engine.Task{Run: p.crowdAdmin(p.crowdCatalog())})
	}
}

// noteStored first lets every other goroutine come to rest. The end of an append can free the engine,
// which would race with the start of the write-back that follows here.
func (p *process) noteStored(notes *index.Notes, bytes int, end persistence.Cursor) {
	rested := make(chan struct{})
	post(p, &p.reports, func() { close(rested) })
	select {
	case <-rested:
	case <-p.alive.Done():
	}
	p.keeper.OnStored(notes, bytes, end)
}

// keep takes a snapshot and trims. A fault may well make that fail.
func (p *process) keep() {
	if p.keeping {
		return
	}
	p.keeping = true
	go func() {
		_ = p.keeper.Round(p.alive, true)
		post(p, &p.reports, func() { p.keeping = false })
	}()
}

// audit has the live state compared with the journal, once it is stored.
func (p *process) audit() {
	// Two that one record released would race to report.
	if p.auditing {
		return
	}
	p.auditing = true
	go func() {
		var seen inspection
		if p.engine.Do(p.alive, func(b *broker.Broker) { seen = inspect(b) }) == nil {
			post(p, &p.reports, func() {
				p.auditing = false
				p.claim("the live state", seen)
			})
		}
	}()
}

// checkHalt ends a process whose engine has stopped, for which only the journal or the store may be
// the cause. Like a real one, it first tries to save its state.
func (p *process) checkHalt() {
	select {
	case <-p.engine.Done():
	default:
		return
	}
	if p.halting {
		return
	}
	p.halting = true
	var why string
	switch err := p.engine.Stop(); {
	case errors.Is(err, persistence.ErrFenced):
		why = "fenced"
	case errors.Is(err, persistence.ErrOutcomeUnknown):
		why = "append given up"
	case p.explains(err):
		why = "store failed"
	default:
		p.failf("process %d halted: %v", p.id, err)
	}
	go func() {
		_ = p.state.Save() // What counts is that the next start gets nothing which the journal lacks.
		post(p, &p.reports, func() { p.crash(why) })
	}()
	synctest.Wait()
}

// Package engine drives a broker. One goroutine feeds it requests and time, and encodes its entries; a
// second stores those, many to a record; a third lets its replies go once those are on disk.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// ErrStopped means that the engine takes no more tasks.
var ErrStopped = errors.New("the broker has stopped")

// Config holds the parts of an engine.
type Config struct {
	Broker *broker.Broker
	// State, if set, is the broker's, and is written back as the journal confirms it. Stored must add
	// each record to its tail. An engine that fails leaves it spoiled.
	State   *rebuild.State
	Journal Journal
	// RecordBytes is the room for entries in one record.
	RecordBytes int
	// AdmittedBytes bounds the tasks that wait, and UnstoredBytes the work that waits for the next
	// record. Zero means the most.
	AdmittedBytes, UnstoredBytes int
	Clock                        Clock
	// Limits, if set, returns the present ones, which follow the max_payload of the clients' NATS.
	Limits func() messages.Limits
	// Pressure, if set, is called before each step, and tells how full the disk is.
	Pressure func(*broker.Broker) broker.Pressure
	// Shared tells that another leader is possible. Then a read waits for an append, an empty one
	// if need be, which shows that this broker still leads.
	Shared bool
	// Stored, if set, is called for each record once it is on disk and its replies have left. It must not keep the
	// notes.
	OnStored func(notes *index.Notes, bytes int, end persistence.Cursor)
	// Prepare encodes a message while its entries are being stored, and returns what sends it.
	Prepare func(*broker.Outgoing) (send func())
}

// Task is something for the broker to do.
type Task struct {
	// Ready, if set, is closed when Run may be called. Later tasks wait for it, to keep their order.
	Ready <-chan struct{}
	Run   func(*broker.Broker)
	// Bytes counts against the limit on admitted requests.
	Bytes int
	// released is called once all work up to this task has been stored and sent.
	released func()
	// cut is called when a record ends with the work up to this task, before Stored is called for the next.
	cut func()
}

// Engine is a running broker.
type Engine struct {
	broker *broker.Broker
	state  *rebuild.State
	// bell is the state's, or nil.
	bell        <-chan struct{}
	clock       steadyClock
	limits      func() messages.Limits
	committer   *committer
	tasks       chan Task
	admitted    atomic.Int64
	maxAdmitted int64
	catalog     atomic.Pointer[catalog.Catalog]
	changed     chan struct{}
	stopping    chan struct{}
	done        chan struct{}
	err         error
}

// Start runs a broker that leads its journal.
func Start(config Config) *Engine {
	e := &Engine{
		broker:    config.Broker,
		limits:    config.Limits,
		clock:     newSteadyClock(config.Clock),
		committer: startCommitter(config),
		tasks:     make(chan Task, messages.MaxAdmitted),
		changed:   make(chan struct{}, 1),
		stopping:  make(chan struct{}, 1),
		done:      make(chan struct{}),
	}
	e.maxAdmitted = int64(cmp.Or(config.AdmittedBytes, messages.MaxAdmittedBytes))
	e.broker.FollowDisk(config.Pressure)
	e.catalog.Store(e.broker.Catalog())
	if config.State != nil {
		e.state = config.State
		e.bell = config.State.Bell()
	}
	go func() {
		defer close(e.done)
		defer e.clock.disarm()
		e.err = errors.Join(e.loop(), e.committer.close())
		if e.err != nil && e.state != nil {
			e.state.Spoiled = true
		}
	}()
	return e
}

// Catalog returns a recent catalog.
func (e *Engine) Catalog() *catalog.Catalog { return e.catalog.Load() }

// CatalogChanged is signalled after the catalog has changed. It has one reader.
func (e *Engine) CatalogChanged() <-chan struct{} { return e.changed }

// Submit queues a task, unless too many are waiting. If no other bytes wait, a task is never too large.
func (e *Engine) Submit(task Task) bool {
	admitted := e.admitted.Add(int64(task.Bytes))
	isOnlyTask := admitted == int64(task.Bytes)
	if admitted <= e.maxAdmitted || isOnlyTask {
		select {
		case e.tasks <- task:
			return true
		default:
		}
	}
	e.admitted.Add(-int64(task.Bytes))
	return false
}

// Do runs a function on the broker after all earlier tasks. It returns once what the function saw
// is stored, and all earlier replies have been sent.
func (e *Engine) Do(ctx context.Context, run func(*broker.Broker)) error {
	return e.DoAndCut(ctx, run, nil)
}

// DoAndCut is like [Engine.Do], and ends a record there. Then it calls cut, on the goroutine that
// calls Stored. A write-back follows, so that the store is not left behind a snapshot taken there.
func (e *Engine) DoAndCut(ctx context.Context, run func(*broker.Broker), cut func()) error {
	released := make(chan struct{})
	for tasks := e.tasks; ; tasks = nil {
		select {
		case tasks <- Task{Run: run, released: func() { close(released) }, cut: cut}:
		case <-released:
			return nil
		case <-e.done:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Settle is like [Engine.Do], and returns only when nothing is due.
func (e *Engine) Settle(ctx context.Context) error {
	return e.Do(ctx, func(*broker.Broker) {
		for e.due() && e.broker.Err() == nil {
			e.broker.Sweep()
		}
	})
}

// Done is closed when the engine has stopped, on request or on a fault.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Stop finishes the tasks that have been submitted, and returns the fault if there was one.
func (e *Engine) Stop() error {
	background.Signal(e.stopping)
	<-e.done
	return e.err
}

func (e *Engine) loop() error {
	for stopping := false; ; {
		var task Task
		select {
		case task = <-e.tasks:
		default:
			if stopping {
				e.broker.Resign()
				return e.handOff(Task{})
			}
			task, stopping = e.await()
		}
		if err := e.step(task); err != nil || e.committer.hasFailed() {
			return err
		}
	}
}

// await returns the next task or, if something falls due first, an empty one.
func (e *Engine) await() (task Task, stopping bool) {
	for {
		// A select picks at random among what is ready. A simulation must repeat, so these two go first.
		switch {
		case len(e.tasks) > 0:
			return <-e.tasks, false
		case len(e.bell) > 0:
			<-e.bell
		default:
			select {
			case task = <-e.tasks:
				return task, false
			case <-e.clock.alarmAt(e.broker.Due(), e.broker.Now()):
				e.clock.disarm()
				// A long run of sweeps would make each hop of a request wait out a time slice.
				runtime.Gosched()
				return Task{}, false
			case <-e.committer.failed:
				return Task{}, false
			case <-e.stopping:
				return Task{}, true
			case <-e.bell:
			}
		}
		// If this fails, the next step meets the same error, and returns it.
		if e.handOff(Task{}) != nil {
			return Task{}, false
		}
	}
}

// step takes one sweep before each task, so that neither can starve the other.
func (e *Engine) step(task Task) error {
	if task.Ready != nil {
		<-task.Ready
	}
	if e.limits != nil {
		e.broker.SetLimits(e.limits())
	}
	e.broker.JudgeDisk()
	e.broker.Advance(e.clock.after(e.broker.Now()))
	if e.due() {
		e.broker.Sweep()
	}
	if task.Run != nil && e.broker.Err() == nil {
		task.Run(e.broker)
		e.admitted.Add(-int64(task.Bytes))
		if latest := e.broker.Catalog(); latest != e.catalog.Load() {
			e.catalog.Store(latest)
			background.Signal(e.changed)
		}
	}
	return e.handOff(task)
}

func (e *Engine) due() bool {
	due := e.broker.Due()
	return !due.IsZero() && !due.After(e.broker.Now())
}

// handOff passes the broker's work to the committer, with a write-back if one is due.
func (e *Engine) handOff(task Task) error {
	if err := e.broker.Err(); err != nil {
		return fmt.Errorf("the broker halted on an internal fault, and nothing acknowledged is lost: %w", err)
	}
	if e.state == nil {
		e.committer.take(e.broker, task, nil)
		return nil
	}
	if task.cut != nil {
		e.state.WantWriteBack()
	}
	// A write-back waits for whichever record holds this work. It neither ends a record nor takes a step, so the
	// journal is the same whatever the size of the cache.
	e.committer.take(e.broker, task, e.state.BeginWriteBack())
	// A write-back is abandoned when an append fails. The append's error is then the one to report.
	if err := e.state.Err(); !errors.Is(err, rebuild.ErrAbandoned) {
		return err
	}
	return nil
}

package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/verdict"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

// Defaults of [Config].
const (
	DefaultKeep           = 24 * time.Hour
	DefaultMaxCached      = 10_000
	DefaultMaxCachedBytes = 64 << 20
	DefaultIdleTimeout    = time.Minute
)

// messagesPerTurn lets the answers to a fan-out share their commits.
const messagesPerTurn = 256

// Config describes how a function is run. Every field is optional.
type Config struct {
	// Keep is how long a run's result and records stay after its end, by default [DefaultKeep]. Meanwhile its
	// name starts no other. It is also how long early signals wait for a start. It may be [client.Never].
	Keep time.Duration
	// Version keeps older code from a run that this code has worked on: a worker leaves a run to others if it has
	// had a higher one. See also [Run.StartVersion].
	Version int

	// StartType is a further type of message that starts a run, such as that of a contract or a topic.
	StartType string
	// ResultType is that of the answer with the result, by default [runs.TypeResult].
	ResultType string

	// MaxCached and MaxCachedBytes bound the waiting runs that are kept in memory, and the size of their records.
	// By default they are [DefaultMaxCached] and [DefaultMaxCachedBytes]. The run that has waited longest goes first.
	MaxCached, MaxCachedBytes int
	// IdleTimeout is how long one is kept, by default [DefaultIdleTimeout].
	IdleTimeout time.Duration
}

// Function is a [worker.Handler] that runs a durable function, so it works under any of that package's
// strategies. Its service does nothing else, and should keep the default on_poison, which is park.
type Function struct {
	engine
}

// engine is the part of a [Function] that its runs use.
type engine struct {
	config Config
	// body calls the function with the run's input.
	body       func(*Run) (result messages.JSON, err error)
	checkInput func(messages.JSON) error
	cache      cache
}

// New returns the handler for a function, whose input and result are JSON as encoding/json has them. It panics
// if the config has a number below 0, or a Keep above [messages.MaxDuration].
//
// If the function returns an error, the run is compensated and fails. If it panics, only the turn fails, as a
// worker's does, so the run goes on once the code is mended.
func New[In, Out any](body func(r *Run, input In) (Out, error), config Config) *Function {
	keepsTooLong := config.Keep > time.Duration(messages.MaxDuration) && config.Keep != client.Never
	if keepsTooLong || min(config.Keep, config.IdleTimeout) < 0 ||
		min(config.Version, config.MaxCached, config.MaxCachedBytes) < 0 {
		panic("durable: the config has a number below 0, or a Keep of over 100 years")
	}
	config.Keep = cmp.Or(config.Keep, DefaultKeep)
	config.ResultType = cmp.Or(config.ResultType, runs.TypeResult)
	f := &Function{engine{config: config}}
	f.cache.maxRuns = cmp.Or(config.MaxCached, DefaultMaxCached)
	f.cache.maxBytes = cmp.Or(config.MaxCachedBytes, DefaultMaxCachedBytes)
	f.cache.timeout = cmp.Or(config.IdleTimeout, DefaultIdleTimeout)
	f.checkInput = func(encoded messages.JSON) error {
		_, err := decode[In](encoded)
		return err
	}
	f.body = func(r *Run) (messages.JSON, error) {
		start := &step{id: stepID{stepName: stepName{name: runs.TypeStart}}, value: r.history.start.Value}
		input := valueOf[In](r, start)
		result, err := body(r, input)
		if err != nil {
			return nil, err
		}
		return r.encode("the run's result", "", result), nil
	}
	return f
}

// Serve is [worker.Serve] with this function as its handler, followed by [Function.Close]. Unless the options say
// otherwise, a turn takes up to 256 messages.
func (f *Function) Serve(ctx context.Context, c *client.Client, options ...worker.Option) error {
	defer f.Close()
	return worker.Serve(ctx, c, f, append([]worker.Option{worker.MaxMessages(messagesPerTurn)}, options...)...)
}

// Close drops the waiting runs from memory, and waits until their goroutines have ended. A later turn loads its
// run again.
func (f *Function) Close() { f.cache.clear() }

// Handle runs a turn of a run.
func (f *Function) Handle(ctx context.Context, tx *worker.Tx) error {
	key := runKey{tx.Broker(), tx.Service(), tx.Group()}
	r, err := f.runFor(ctx, tx, f.cache.take(key))
	if err != nil {
		return err
	}
	r.streak++
	if !tx.Continued() {
		r.streak = 0
	}
	r.turn = newTurn(ctx, tx)
	tx.After(func(_ uint64, err error) {
		if fault := r.turn.blameStep(err); fault != nil {
			verdict.Give(ctx, worker.GiveUp(fault))
		}
		isNeeded := err == nil && f.isWorthKeeping(r)
		r.turn = nil
		if !isNeeded || r.trail != nil {
			r.evict()
		}
		if isNeeded {
			f.cache.put(runKey{key.broker, key.service, r.name}, r)
		}
	})
	return r.takeTurn()
}

// isWorthKeeping leaves out a run that has ended, and one that would be evicted before its sleep is over.
func (e *engine) isWorthKeeping(r *Run) bool {
	if r.state.Status.Ended() || r.history.next == 0 {
		return false
	}
	waited := r.turn.wait.steps
	isAsleep := len(waited) == 1 && waited[0].kind == runs.KindSleep &&
		r.turn.tx.Delivery.NextRecord <= waited[0].number
	return !isAsleep || r.trail != nil || waited[0].until.Sub(r.turn.now()) <= e.cache.timeout
}

// runFor returns the run of a delivery, up to date. It uses the cached one, which may be nil, or evicts it.
func (e *engine) runFor(ctx context.Context, tx *worker.Tx, cached *Run) (r *Run, err error) {
	delivery := &tx.Delivery
	isCurrent := cached != nil && bytes.Equal(cached.stored, delivery.State) && cached.history.isAt(delivery)
	if isCurrent && !cached.evicted {
		return cached, nil
	}
	defer func() {
		if cached != nil && cached != r {
			cached.evict()
		}
	}()
	state, err := e.stateOf(delivery.State, strings.Contains(delivery.Messages[0].LastFailure, conflictMark))
	if err != nil {
		return nil, err
	}
	r = cached
	if r == nil || r.evicted || r.state.Instance != state.Instance || state.Status.Ended() || !r.catchUp(ctx, tx) {
		r = &Run{engine: e, name: strings.Clone(delivery.Group), history: newHistory()}
		if err := r.load(ctx, tx, state.Status); err != nil {
			return nil, err
		}
	}
	r.state = state
	r.stored = bytes.Clone(delivery.State)
	if isForgetting(ctx) {
		r.trail = &trail{}
		if isCurrent {
			r.trail.expected = cached.trail.asked
		}
	}
	return r, nil
}

// stateOf reads the state of a run that this code is to work on. Any version may try one that is in conflict.
func (e *engine) stateOf(stored messages.JSON, isInConflict bool) (runs.State, error) {
	if omitNull(stored) == nil || len(stored) == 0 {
		return runs.State{Format: runs.Format, Status: runs.Pending}, nil
	}
	state, isRun := runs.ParseState(stored)
	switch {
	case !isRun:
		return state, worker.GiveUp(errors.New("the group's state is not that of a durable function's run"))
	case state.Format > runs.Format:
		return state, worker.NotForMe(fmt.Errorf("the run is in format %d, of a later release", state.Format))
	case state.Status.Ended() || state.Status == runs.Pending:
		return state, nil
	case state.Version > e.config.Version && !isInConflict:
		const text = "version %d of the function has worked on the run, and this is version %d"
		return state, worker.NotForMe(fmt.Errorf(text, state.Version, e.config.Version))
	}
	state.Version = max(state.Version, e.config.Version)
	return state, nil
}

func (h *history) isAt(delivery *messages.Delivery) bool {
	return h.next == delivery.NextRecord && h.sum == delivery.RecordSum
}

// load reads a run's records, unless it has ended.
func (r *Run) load(ctx context.Context, tx *worker.Tx, status runs.Status) error {
	if !status.Ended() {
		for record, err := range tx.Records(ctx, 0) {
			if err == nil {
				err = r.history.load(record)
			}
			if err != nil {
				return err
			}
		}
	}
	if r.history.start == nil && status != runs.Pending && !status.Ended() {
		return worker.GiveUp(errors.New("the run's records have been dropped"))
	}
	r.history.next = tx.Delivery.NextRecord
	r.history.sum = tx.Delivery.RecordSum
	return nil
}

// catchUp takes in what other workers have recorded since the run was cached. It reports false if the run has to be
// loaded anew: if its last record is no longer the group's, or a round is over that the code may still be in.
func (r *Run) catchUp(ctx context.Context, tx *worker.Tx) bool {
	h := r.history
	if h.isAt(&tx.Delivery) {
		return true
	}
	if r.isFinishing {
		// Another worker's code may have added steps or undos that the finishing run does not know of.
		return false
	}
	last := h.next - 1
	isSame := false
	for stored, err := range tx.Records(ctx, last) {
		if err != nil {
			return false
		}
		if stored.Number == last {
			isSame = messages.RecordSum(stored.Value) == h.sum
			continue
		}
		record, err := parseRecord(stored)
		if err != nil || !isSame || record.Kind == runs.KindLoop && record.Of != 0 {
			return false
		}
		h.apply(stored.Number, record, stored.Value)
	}
	return h.isAt(&tx.Delivery)
}

func (e *engine) isStart(messageType string) bool {
	return messageType == runs.TypeStart || messageType == messages.DefaultType || messageType == e.config.StartType
}

func (e *engine) isSignal(messageType string) bool {
	isKnown := e.isStart(messageType) || messageType == runs.TypeAwait || messageType == runs.TypeCancel
	return !isKnown && !messages.IsReserved(messageType)
}

package durable

import (
	"iter"
	"runtime"

	"github.com/parley/parley/actors/worker"
)

// maxEvictedCalls is how many durable calls a deferred function may make in vain. Then it is cut short, since
// one that repeats a step until it succeeds would never return.
const maxEvictedCalls = 1000

// coroutine is the execution of a run's function. It runs only while a turn waits for it.
type coroutine struct {
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool

	returned     bool
	evicted      bool
	evictedCalls int
}

// advance lets the function go on until it has to wait, or has ended.
func (r *Run) advance() {
	if r.history.start == nil || r.state.Status.Ended() || r.turn.err != nil {
		return
	}
	if r.resume == nil {
		r.scope = &scope{}
		r.resume, r.stop = iter.Pull(r.execute)
	}
	r.turn.wait = wait{}
	r.resume()
}

func (r *Run) execute(yield func(struct{}) bool) {
	r.yield = yield
	var panicked error
	defer func() {
		r.returned = true
		if panicked != nil && !r.evicted {
			r.turn.fail(panicked)
		}
	}()
	defer worker.Recover(&panicked)
	result, err := r.engine.body(r)
	r.finish(result, err)
}

// suspend returns when the run is next advanced. If it is evicted first, the function is unwound. That takes
// Goexit, since the function could recover from a panic.
func (r *Run) suspend() {
	if !r.yield(struct{}{}) {
		runtime.Goexit()
	}
}

// awaitNextTurn suspends a run that has more to do, once this turn is committed.
func (r *Run) awaitNextTurn() {
	r.turn.wait.forTurn = true
	r.suspend()
}

// abort fails the turn, and so has the run evicted. It does not return.
func (r *Run) abort(err error) {
	r.turn.fail(err)
	for {
		r.suspend()
	}
}

// evict ends the function's goroutine, and waits for that.
func (r *Run) evict() {
	wasEvicted := r.evicted
	r.evicted = true
	if wasEvicted || r.stop == nil || r.returned {
		return
	}
	// The Goexit is passed on to the goroutine that calls stop.
	unwound := make(chan struct{})
	go func() {
		defer close(unwound)
		r.stop()
	}()
	<-unwound
}

func (r *Run) refuseEvicted() error {
	r.evictedCalls++
	if r.evictedCalls > maxEvictedCalls {
		runtime.Goexit()
	}
	return ErrEvicted
}

package console

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

const (
	// progressInterval is how long a request waits before it is told how far its question has come.
	progressInterval = time.Second
	// slowAbandoned is how long a question goes on after the last request about it.
	slowAbandoned = 10 * time.Second
	maxSlow       = 64
)

// slowQuestions lets a question outlast a request, as rebuilding a large past state takes minutes.
// A request with the parameter progress that has no answer soon gets 202 and a [pending], and the
// page goes on waiting at api/pending.
type slowQuestions struct {
	mutex   sync.Mutex
	last    uint64
	running map[string]*slowQuestion
}

// pending tells how far a question has come.
type pending struct {
	ID string `json:"pending"`
	// Percent is that of the present step. A question may take several.
	Percent uint64 `json:"percent"`
}

type slowQuestion struct {
	id      string
	percent atomic.Uint64
	// drop cancels and forgets it. abandon does so when nobody has asked for a while.
	drop    func()
	abandon *time.Timer
	// done is closed once reply and err are set.
	done  chan struct{}
	reply any
	err   error
}

// start asks in the background, and waits for a while.
func (s *slowQuestions) start(request context.Context, ask func(context.Context) (any, error)) (any, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	q := &slowQuestion{done: make(chan struct{})}
	q.drop = func() {
		cancel()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.running, q.id)
	}
	if !s.add(q) {
		cancel()
		return nil, messages.Busy.Errorf("the console is working on %d questions; try again soon", maxSlow)
	}
	go func() {
		defer close(q.done)
		// Unlike a handler's, a panic here would end the broker.
		defer func() {
			if cause := recover(); cause != nil {
				q.err = messages.Internal.Errorf("the question could not be answered: %v", cause)
			}
		}()
		q.reply, q.err = ask(replay.WithProgress(ctx, func(done, total uint64) {
			q.percent.Store(100 * done / max(1, total))
		}))
	}()
	return q.await(request)
}

func (s *slowQuestions) add(q *slowQuestion) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.running) >= maxSlow {
		return false
	}
	s.last++
	q.id = strconv.FormatUint(s.last, 10)
	q.abandon = time.AfterFunc(slowAbandoned, q.drop)
	s.running[q.id] = q
	return true
}

// resume waits some more for a question.
func (s *slowQuestions) resume(request context.Context, r *http.Request) (any, error) {
	s.mutex.Lock()
	q := s.running[r.FormValue("id")]
	s.mutex.Unlock()
	if q == nil {
		return nil, messages.NotFound.Errorf("the question was given up, as nobody waited for it; load the page again")
	}
	return q.await(request)
}

func (q *slowQuestion) await(request context.Context) (reply any, err error) {
	q.abandon.Reset(slowAbandoned)
	select {
	case <-time.After(progressInterval):
		return pending{ID: q.id, Percent: q.percent.Load()}, nil
	case <-q.done:
		reply = q.reply
		err = q.err
	case <-request.Done():
		err = request.Err()
	}
	q.abandon.Stop()
	q.drop()
	return reply, err
}

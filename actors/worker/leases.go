package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// maxRenewInterval bounds how long a handler works on, unaware, after a restart has taken its lock.
const maxRenewInterval = 2 * time.Second

// leases renews the locks of slow turns. One ticker serves all readers, so a quick turn costs no
// timer and no request.
type leases struct {
	client  *client.Client
	lockFor time.Duration
	// stopped is for a turn that begins just after stopTurns.
	stopped atomic.Bool

	mutex sync.Mutex
	all   map[*lease]bool
}

// lease is the lock that a reader holds, if it has a token.
type lease struct {
	mutex sync.Mutex
	token string
	// since is about when the broker last granted it.
	since    time.Time
	renewing bool
	cancel   context.CancelCauseFunc
}

func (l *lease) begin(token string, now time.Time, cancel context.CancelCauseFunc) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.token = token
	l.since = now
	l.renewing = false
	l.cancel = cancel
}

func (l *lease) end() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.token = ""
}

func (s *leases) add(l *lease) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.all[l] = true
}

func (s *leases) remove(l *lease) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.all, l)
}

// stopTurns cancels all turns. Their locks are renewed until they return.
func (s *leases) stopTurns() {
	s.stopped.Store(true)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for l := range s.all {
		l.mutex.Lock()
		if l.token != "" {
			l.cancel(ErrStopped)
		}
		l.mutex.Unlock()
	}
}

// keep renews until stop is called.
func (s *leases) keep() (stop func()) {
	interval := min(s.lockFor/4, maxRenewInterval)
	return background.Spawn(context.Background(), func(ctx context.Context) {
		var running sync.WaitGroup
		background.Every(ctx, interval/2, func() { s.renewOlder(ctx, time.Now().Add(-interval), &running) })
		running.Wait()
	})
}

func (s *leases) renewOlder(ctx context.Context, than time.Time, running *sync.WaitGroup) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for l := range s.all {
		l.mutex.Lock()
		if l.token != "" && !l.renewing && l.since.Before(than) {
			l.renewing = true
			token := l.token
			lapses := l.since.Add(s.lockFor)
			running.Go(func() { s.renew(ctx, l, token, lapses) })
		}
		l.mutex.Unlock()
	}
}

func (s *leases) renew(ctx context.Context, l *lease, token string, lapses time.Time) {
	ctx, cancel := context.WithDeadline(ctx, lapses)
	defer cancel()
	sent := time.Now()
	err := s.client.Renew(ctx, messages.Renew{Tx: token, LockFor: messages.Duration(s.lockFor)})
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case l.token != token:
	case err == nil:
		l.since = sent
		l.renewing = false
	case errors.Is(err, messages.LockLost):
		l.cancel(err)
	case ctx.Err() != nil:
		l.cancel(messages.LockLost.Errorf("the lock could not be renewed in time: %v", err))
	default:
		l.renewing = false
	}
}

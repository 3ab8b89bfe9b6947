package workflow

import (
	"container/list"
	"context"
	"sync"
	"time"
)

type groupID struct{ service, group string }

// seat is the place of one group's actor.
type seat[S any] struct {
	id groupID
	// taken is full from the start of a turn to its outcome. The group's next delivery may arrive
	// before that, and has to wait to learn whether the actor is still good.
	taken chan struct{}
	// host and version, that of the state which the actor knows, belong to the turn that has the seat.
	host    *host[S]
	version uint64

	// users counts the turns that have or await the seat. Without any, it is in the idle list.
	users     int
	idle      *list.Element
	idleSince time.Time
}

func (s *seat[S]) stopActor() {
	if s.host != nil {
		s.host.stop()
		s.host = nil
	}
}

// seats keeps actors between turns, up to a number and an age.
type seats[S any] struct {
	maxIdle int
	timeout time.Duration

	mutex   sync.Mutex
	byGroup map[groupID]*seat[S]
	// idle has the longest idle first.
	idle  list.List
	sweep *time.Timer
}

func (all *seats[S]) take(ctx context.Context, id groupID) (*seat[S], error) {
	all.mutex.Lock()
	s := all.byGroup[id]
	if s == nil {
		s = &seat[S]{id: id, taken: make(chan struct{}, 1)}
		all.byGroup[id] = s
	}
	s.users++
	if s.idle != nil {
		all.idle.Remove(s.idle)
		s.idle = nil
	}
	all.mutex.Unlock()
	select {
	case s.taken <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		all.drop(s)
		return nil, context.Cause(ctx)
	}
}

func (all *seats[S]) leave(s *seat[S]) {
	<-s.taken
	all.drop(s)
}

func (all *seats[S]) drop(s *seat[S]) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	s.users--
	switch {
	case s.users > 0:
	case s.host == nil:
		delete(all.byGroup, s.id)
	default:
		s.idle = all.idle.PushBack(s)
		s.idleSince = time.Now()
		all.evict()
	}
}

// evict stops the actors that are over a limit, and sets the timer for the next.
func (all *seats[S]) evict() {
	for all.idle.Len() > 0 {
		oldest := all.oldest()
		left := all.timeout - time.Since(oldest.idleSince)
		if left > 0 && all.idle.Len() <= all.maxIdle {
			if all.sweep == nil {
				all.sweep = time.AfterFunc(left, all.wake)
			}
			return
		}
		all.remove(oldest)
	}
}

func (all *seats[S]) wake() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.sweep = nil
	all.evict()
}

func (all *seats[S]) oldest() *seat[S] {
	s, _ := all.idle.Front().Value.(*seat[S])
	return s
}

func (all *seats[S]) remove(s *seat[S]) {
	all.idle.Remove(s.idle)
	delete(all.byGroup, s.id)
	s.stopActor()
}

func (all *seats[S]) clear() {
	var stopping []*host[S]
	all.mutex.Lock()
	for all.idle.Len() > 0 {
		stopping = append(stopping, all.oldest().host)
		all.remove(all.oldest())
	}
	if all.sweep != nil {
		all.sweep.Stop()
		all.sweep = nil
	}
	all.mutex.Unlock()
	for _, h := range stopping {
		<-h.stopped
	}
}

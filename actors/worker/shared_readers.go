package worker

import (
	"context"
	"slices"
	"sync"

	"github.com/parley/parley/actors/internal/host/background"
)

// sharedReaders holds the loops of a spread service to one [MaxReaders] among them.
//
// A loop may always take its share of groups, so that a busy or absent broker starves no other, and more
// while others leave theirs unused. For a while they may thus hold more groups than there are readers.
// Those turns wait in line, under their locks.
type sharedReaders struct {
	loops []*loop

	mutex sync.Mutex
	// running counts handlers. A turn that only waits for its commit, as at a broker that is away, is not among them.
	running int
	line    []chan struct{}
}

func shareReaders(ctx context.Context, loops []*loop) (stop func()) {
	s := &sharedReaders{loops: loops}
	for _, l := range loops {
		l.shared = s
		l.raised = nil
	}
	return background.Spawn(ctx, func(ctx context.Context) {
		for {
			select {
			case <-loops[0].limit.raised:
				s.admit(0)
				s.wakeLoops()
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *sharedReaders) most() int { return s.loops[0].mostReaders() }

func (s *sharedReaders) share() int { return max(1, s.most()/len(s.loops)) }

// room is how many more readers a loop may start.
func (s *sharedReaders) room(of *loop) int {
	unused := s.most()
	for _, l := range s.loops {
		unused -= int(l.busy.Load())
	}
	return max(unused, s.share()-int(of.busy.Load()))
}

func (s *sharedReaders) wakeLoops() {
	for _, l := range s.loops {
		background.Signal(l.freed)
	}
}

// enter waits until a handler may run. Each that returns nil must be followed by leave.
func (s *sharedReaders) enter(ctx context.Context) error {
	s.mutex.Lock()
	if len(s.line) == 0 && s.running < s.most() {
		s.running++
		s.mutex.Unlock()
		return nil
	}
	admitted := make(chan struct{})
	s.line = append(s.line, admitted)
	s.mutex.Unlock()
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
		if !s.quitLine(admitted) {
			s.leave()
		}
		return context.Cause(ctx)
	}
}

// quitLine reports false if the turn has just been admitted.
func (s *sharedReaders) quitLine(admitted chan struct{}) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	at := slices.Index(s.line, admitted)
	if at >= 0 {
		s.line = slices.Delete(s.line, at, at+1)
	}
	return at >= 0
}

func (s *sharedReaders) leave() { s.admit(1) }

// admit lets in as many as there is room for, once so many have left.
func (s *sharedReaders) admit(left int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running -= left
	for len(s.line) > 0 && s.running < s.most() {
		close(s.line[0])
		s.line = s.line[1:]
		s.running++
	}
}

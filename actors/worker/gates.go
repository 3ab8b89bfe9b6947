package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

const (
	// maxGates bounds the gates that are kept for turns that may never come.
	maxGates = 4096
	// gatePatience is how long a gate may stand still. Its holder may hang, or wait for a turn that is behind it.
	gatePatience = time.Second
)

// gates lets turns that have collided on a key take it one at a time, from their read until their
// commit has joined a [chain]. Without that, each commit on a hot key would undo the work of all other
// readers. Gates only save work: the commit's conditions are what keeps a turn right.
type gates struct {
	mutex sync.Mutex
	byKey map[keyID]*gate
}

type gate struct {
	key keyID
	// taken is full while a turn holds the gate. Lifted is closed when there is no more need for it.
	taken, lifted chan struct{}
	waiting       atomic.Int64
	// passed counts the turns that have left it.
	passed atomic.Uint64

	// These belong to the turn that holds the gate. Last is nil before the first commit.
	last *chain
	// chainLength shrinks after a chain that failed. A short one is sent sooner after its read, so a
	// worker that keeps losing the key to another gets ahead of it.
	chainLength int
}

// enter waits at a key's gate. It returns nil if there is none, and lifts one that stands still.
func (s *gates) enter(ctx context.Context, key keyID) (*gate, error) {
	s.mutex.Lock()
	g := s.byKey[key]
	s.mutex.Unlock()
	if g == nil {
		return nil, nil
	}
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	for {
		passed := g.passed.Load()
		select {
		case g.taken <- struct{}{}:
			return g, nil
		case <-g.lifted:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(gatePatience):
			if g.passed.Load() == passed {
				s.lift(g)
			}
		}
	}
}

// leave lets the next turn in. If none waits, the chain need not either.
func (g *gate) leave() {
	if g.last != nil && g.waiting.Load() == 0 {
		g.last.close()
	}
	g.passed.Add(1)
	<-g.taken
}

// append puts a commit in the open chain or else, once the last has been answered, in a new one. The
// turn must send the chain if its place is 0.
func (g *gate) append(commit *messages.Commit) (c *chain, place int) {
	joined := false
	if g.last != nil {
		place, joined = g.last.join(commit)
	}
	if !joined {
		g.beginChain()
		place, _ = g.last.join(commit)
	}
	if place+1 >= g.chainLength {
		g.last.close()
	}
	return g.last, place
}

func (g *gate) beginChain() {
	if g.last != nil {
		<-g.last.answered
		if g.last.failed() {
			g.chainLength = max(1, len(g.last.requests)/2)
		} else {
			g.chainLength = min(2*g.chainLength, maxChain)
		}
	}
	g.last = newChain()
}

// noteRefusal raises a gate if a commit was refused for a key that it writes.
func (s *gates) noteRefusal(ops []messages.Op, refusal error) {
	if op := conflictingOp(ops, refusal); op != nil && writes(ops, keyID{op.Key, op.Global}) {
		s.raise(keyID{op.Key, op.Global})
	}
}

func (s *gates) raise(key keyID) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.byKey) >= maxGates {
		for _, g := range s.byKey {
			s.remove(g)
		}
	}
	if s.byKey[key] == nil {
		put(&s.byKey, key, &gate{
			key: key, taken: make(chan struct{}, 1), lifted: make(chan struct{}), chainLength: maxChain,
		})
	}
}

// liftUnlessWritten keeps turns that only read a key from being left to queue for it.
func (s *gates) liftUnlessWritten(g *gate, ops []messages.Op) {
	if writes(ops, g.key) {
		return
	}
	if g.last != nil {
		g.last.close()
	}
	s.lift(g)
}

// lift lets all who wait go on without the gate. Its holder still has to leave it.
func (s *gates) lift(g *gate) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.remove(g)
}

func (s *gates) remove(g *gate) {
	if s.byKey[g.key] == g {
		delete(s.byKey, g.key)
		close(g.lifted)
	}
}

// writes leaves out GetOrAdd, which only reads once the key is there.
func writes(ops []messages.Op, key keyID) bool {
	return slices.ContainsFunc(ops, func(op messages.Op) bool {
		isOnKey := op.Kind == messages.OpState && key == keyID{op.Key, op.Global}
		return isOnKey && op.Command.Writes() && op.Command != messages.GetOrAdd
	})
}

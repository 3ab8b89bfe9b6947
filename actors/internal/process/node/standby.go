package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

const (
	// lookInterval is how often a standby considers taking over.
	lookInterval = 20 * time.Millisecond
	// stallPatience is how long a standby may gain nothing while it is behind. Its consumer may have
	// been on a server that is gone.
	stallPatience = 1500 * time.Millisecond
	// noteInterval is how far a standby's high-water mark may lag.
	noteInterval = 5 * time.Second
)

// standby follows the journal, and watches the leader.
type standby struct {
	node  *Node
	state *localstate.State
	// snapshot is the sequence of the leader's latest.
	snapshot atomic.Uint64
	// notedAt is when the high-water mark was last written.
	notedAt time.Time

	// epoch is the latest that it has read, and ledAt when that was last known to have a leader.
	epoch   uint64
	ledAt   time.Time
	backoff time.Duration
}

// standBy returns when this node leads, or must load its state anew.
func (n *Node) standBy(ctx context.Context, state *localstate.State) (*leader.Leader, error) {
	s := &standby{node: n, state: state, ledAt: time.Now(), backoff: rand.N(maxBackoff)}
	n.damagedSince = time.Time{}
	s.reportProgress()
	for ctx.Err() == nil {
		vacant, err := s.follow(ctx)
		var l *leader.Leader
		if vacant {
			l, err = s.takeOver(ctx)
			if l != nil {
				return l, nil
			}
			s.reportProgress()
		}
		_, damaged := errors.AsType[*persistence.DamageError](err)
		spent := errors.Is(err, leader.ErrStateSpent)
		if damaged || spent || errors.Is(err, persistence.ErrTrimmed) || s.state.Spoiled {
			return nil, err
		}
		if err := s.state.Err(); err != nil {
			return nil, err
		}
		if errors.Is(err, persistence.ErrFenced) || errors.Is(err, context.DeadlineExceeded) && vacant {
			continue
		}
		if fault := n.pauseOrHalt(ctx, err); fault != nil {
			return nil, fault
		}
	}
	return nil, nil
}

// reportProgress tells the others, and the disk, how far the state has come.
func (s *standby) reportProgress() {
	at := s.state.Tail.End
	beat := beatAt(messages.NodeStandby, at)
	beat.Successor = s.stillResigned(at)
	s.node.standing.Store(&beat)
	s.state.Tail.Forget(s.snapshot.Load())
	if time.Since(s.notedAt) > noteInterval && at.Sequence > 0 {
		s.notedAt = time.Now()
		if err := s.node.journal.Journal().Note(at); err != nil {
			s.node.logger.Error("cannot write the high-water mark", "error", err)
		}
	}
}

// stillResigned keeps naming a successor until there is a new epoch.
func (s *standby) stillResigned(at persistence.Cursor) string {
	if beat := s.node.standing.Load(); beat.Epoch == uint64(at.Epoch) {
		return beat.Successor
	}
	return ""
}

// follow applies records as they come, until the lead is vacant or the reading needs a new start.
func (s *standby) follow(ctx context.Context) (vacant bool, err error) {
	if s.vacant() {
		return true, nil
	}
	following, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		_, err := s.node.journal.Journal().Follow(following, s.state.Tail.End, func(record persistence.Record) error {
			defer s.reportProgress()
			return s.state.Apply(record)
		})
		ended <- err
	}()
	sequence := uint64(0)
	moved := time.Now()
	for looks := time.Tick(lookInterval); !vacant && time.Since(moved) < stallPatience; vacant = s.vacant() {
		select {
		case err := <-ended:
			return false, err
		case <-looks:
		case <-s.node.peers.News:
		}
		if s.state.Tend() != nil {
			break
		}
		heard, _ := s.node.peers.Leader(0)
		if now := s.node.standing.Load().Sequence; now != sequence || now >= heard.Sequence {
			sequence = now
			moved = time.Now()
		}
	}
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return false, err
	}
	return vacant, nil
}

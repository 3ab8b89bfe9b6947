package actors

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

const (
	// lookInterval is how often a standby considers taking over.
	lookInterval = 20 * time.Millisecond
	// maxBackoff spreads the standbys' attempts.
	maxBackoff = 200 * time.Millisecond
	// stallPatience is how long a standby may gain nothing while it is behind. Its consumer may have
	// been on a server that is gone.
	stallPatience = 1500 * time.Millisecond
	// noteInterval is how far a standby's high-water mark may lag.
	noteInterval = 5 * time.Second
	// leadTimeout bounds one attempt to take over. What it has read by then is kept.
	leadTimeout = 3 * time.Second
)

// standby follows the journal, and watches the leader.
type standby struct {
	*node
	state *localState
	// snapshot is the sequence of the leader's latest.
	snapshot atomic.Uint64
	noted    time.Time

	// epoch is the latest that it has read, and led when that was last known to have a leader.
	epoch   uint64
	led     time.Time
	backoff time.Duration
}

// standBy returns when this node leads, or must load its state anew.
func (n *node) standBy(ctx context.Context, state *localState) (*term, error) {
	s := &standby{node: n, state: state, led: time.Now(), backoff: rand.N(maxBackoff)}
	n.damagedSince = time.Time{}
	s.applied()
	for ctx.Err() == nil {
		vacant, err := s.follow(ctx)
		var t *term
		if vacant {
			t, err = s.takeOver(ctx)
			if t != nil {
				return t, nil
			}
			s.applied()
		}
		_, damaged := errors.AsType[*persistence.DamageError](err)
		if damaged || errors.Is(err, persistence.ErrTrimmed) || errors.Is(err, errSpent) || s.state.Spoiled {
			return nil, err
		}
		if err := s.state.Err(); err != nil {
			return nil, err
		}
		if errors.Is(err, persistence.ErrFenced) || errors.Is(err, context.DeadlineExceeded) && vacant {
			continue
		}
		if fault := n.judge(ctx, err); fault != nil {
			return nil, fault
		}
	}
	return nil, nil
}

// applied tells the others, and the disk, how far the state has come.
func (s *standby) applied() {
	at := s.state.Tail.End
	s.standing.Store(&peers.Beat{Role: messages.NodeStandby, Epoch: uint64(at.Epoch), Sequence: at.Sequence, Position: uint64(at.Position), Successor: s.stillResigned(at)})
	s.state.Tail.Forget(s.snapshot.Load())
	if time.Since(s.noted) > noteInterval && at.Sequence > 0 {
		s.noted = time.Now()
		if err := s.journal.Load().Note(at); err != nil {
			s.config.Logger.Error("cannot write the high-water mark", "error", err)
		}
	}
}

// stillResigned keeps naming a successor until there is a new epoch.
func (s *standby) stillResigned(at persistence.Cursor) string {
	if beat := s.standing.Load(); beat.Epoch == uint64(at.Epoch) {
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
		_, err := s.journal.Load().Follow(following, s.state.Tail.End, func(record persistence.Record) error {
			defer s.applied()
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
		case <-s.peers.News:
		}
		if s.state.Tend() != nil {
			break
		}
		leader, _ := s.peers.Leader(0)
		if now := s.standing.Load().Sequence; now != sequence || now >= leader.Sequence {
			sequence, moved = now, time.Now()
		}
	}
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return false, err
	}
	return vacant, nil
}

// vacant reports whether it is time for this node to try to lead.
func (s *standby) vacant() bool {
	now := time.Now()
	if epoch := s.standing.Load().Epoch; epoch != s.epoch {
		// Whoever opened it gets time to speak up.
		s.epoch, s.led, s.backoff = epoch, now, rand.N(maxBackoff)
	}
	if leader, found := s.peers.Leader(s.epoch); found {
		// A trim may follow, which must not pass the store.
		if s.snapshot.Swap(leader.Snapshot) != leader.Snapshot && leader.Snapshot > s.state.Saved() {
			s.state.WantWriteBack()
		}
		s.settle()
		s.led = leader.At
		return false
	}
	successor := s.successor()
	switch {
	case !s.conn.IsConnected():
		return false
	case successor == s.name:
		return true
	case successor != "" && now.Sub(s.led) < handoverPatience:
		return false
	}
	return now.Sub(s.led) > peers.Silence+s.backoff && (s.fitToLead() || len(s.readyStandbys()) == 0)
}

// successor returns the node that the last leader has named, if that is this one or is alive.
func (s *standby) successor() string {
	living := s.peers.Living()
	for _, other := range living {
		available := other.Successor == s.name || slices.Contains(peers.Names(living), other.Successor)
		if available && other.Epoch >= s.epoch {
			return other.Successor
		}
	}
	return ""
}

func (s *standby) takeOver(ctx context.Context) (*term, error) {
	// While the journal has no leader of its own, a question may never be answered.
	asking, cancel := context.WithTimeout(ctx, askTimeout/2)
	defer cancel()
	extent, err := s.Journal().Extent(asking)
	if err != nil || !s.vacant() {
		return nil, err
	}
	leading, cancel := context.WithTimeout(ctx, leadTimeout)
	defer cancel()
	// Another standby may have won meanwhile, and must not be ousted at once.
	if _, err := s.Journal().ReadTo(leading, s.state.Tail.End, extent.Last, s.state.Apply); err != nil {
		return nil, err
	}
	s.applied()
	if !s.vacant() {
		return nil, nil
	}
	t, err := s.lead(leading, s.state, func(record persistence.Record) error {
		if uint64(record.Epoch) != s.epoch {
			return persistence.ErrFenced
		}
		return s.state.Apply(record)
	})
	return t, s.blameDisk(err)
}

package node

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/process/cluster"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/persistence"
)

const (
	// maxBackoff spreads the standbys' attempts.
	maxBackoff = 200 * time.Millisecond
	// leadTimeout bounds one attempt to take over. What it has read by then is kept.
	leadTimeout = 3 * time.Second
)

// vacant reports whether it is time for this node to try to lead.
func (s *standby) vacant() bool {
	now := time.Now()
	if epoch := s.node.standing.Load().Epoch; epoch != s.epoch {
		// Whoever opened it gets time to speak up.
		s.epoch = epoch
		s.ledAt = now
		s.backoff = rand.N(maxBackoff)
	}
	if heard, found := s.node.peers.Leader(s.epoch); found {
		// A trim may follow, which must not pass the store.
		if s.snapshot.Swap(heard.Snapshot) != heard.Snapshot && heard.Snapshot > s.state.Saved() {
			s.state.WantWriteBack()
		}
		s.node.markStarted()
		s.ledAt = heard.At
		return false
	}
	successor := s.successor()
	switch {
	case !s.node.clients.Conn().IsConnected():
		return false
	case successor == s.node.name:
		return true
	case successor != "" && now.Sub(s.ledAt) < handoverPatience:
		return false
	}
	silent := now.Sub(s.ledAt) > peers.Silence+s.backoff
	return silent && (s.node.member.FitToLead() || len(s.node.readyStandbys()) == 0)
}

// successor returns the node that the last leader has named, if that is this one or is alive.
func (s *standby) successor() string {
	living := s.node.peers.Living()
	for _, other := range living {
		available := other.Successor == s.node.name || slices.Contains(peers.Names(living), other.Successor)
		if available && other.Epoch >= s.epoch {
			return other.Successor
		}
	}
	return ""
}

// takeOver catches up and opens the next epoch. It returns no leader if another node has been quicker.
func (s *standby) takeOver(ctx context.Context) (*leader.Leader, error) {
	// While the journal has no leader of its own, a question may never be answered.
	asking, cancel := context.WithTimeout(ctx, cluster.AskTimeout/2)
	defer cancel()
	extent, err := s.node.journal.Reader().Extent(asking)
	if err != nil || !s.vacant() {
		return nil, err
	}
	leading, cancel := context.WithTimeout(ctx, leadTimeout)
	defer cancel()
	// Another standby may have won meanwhile, and must not be ousted at once.
	if _, err := s.node.journal.Reader().ReadTo(leading, s.state.Tail.End, extent.Last, s.state.Apply); err != nil {
		return nil, err
	}
	s.reportProgress()
	if !s.vacant() {
		return nil, nil
	}
	l, err := s.node.starter.Start(leading, s.state, func(record persistence.Record) error {
		if uint64(record.Epoch) != s.epoch {
			return persistence.ErrFenced
		}
		return s.state.Apply(record)
	})
	return l, s.node.journal.BlameDisk(err)
}

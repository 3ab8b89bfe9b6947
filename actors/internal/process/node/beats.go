package node

import (
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

func (n *Node) changeStanding(change func(*peers.Beat)) {
	beat := *n.standing.Load()
	change(&beat)
	n.standing.Store(&beat)
}

// beat tells the other nodes how this one stands.
func (n *Node) beat() {
	beat := *n.standing.Load()
	if l := n.current.Load(); l != nil {
		beat = beatAt(messages.NodeLeader, l.Cursor())
		beat.Snapshot = l.LatestSnapshot()
	}
	switch {
	case n.member.IsVisiting():
		n.peers.SayAsVisitor(n.member.Identify(beat))
	// A node that clients cannot reach is of no use to them, and keeps silent.
	case n.clients.Conn().IsConnected():
		n.peers.Say(n.member.DescribeHealth(n.member.Identify(beat)))
	}
}

func beatAt(role messages.NodeRole, at persistence.Cursor) peers.Beat {
	return peers.Beat{Role: role, Epoch: uint64(at.Epoch), Sequence: at.Sequence, Position: uint64(at.Position)}
}

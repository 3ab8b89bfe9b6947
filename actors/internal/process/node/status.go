package node

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/process/cluster"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// Followed returns the sequence of the last record that it has applied as a standby.
func (n *Node) Followed() uint64 { return n.standing.Load().Sequence }

// IsVisiting reports whether the node has yet to be admitted to its cluster.
func (n *Node) IsVisiting() bool { return n.member.IsVisiting() }

// HearsLeader reports whether another node is heard to lead.
func (n *Node) HearsLeader() bool {
	_, found := n.peers.Leader(0)
	return found
}

// SharesClients reports whether this node's clients are on a NATS that the other nodes are on too.
func (n *Node) SharesClients() bool { return n.clients.Server() == nil || n.journal.IsClustered() }

// ReplicaFailure tells why this node's replica has failed, if it has.
func (n *Node) ReplicaFailure() error {
	if problem := n.member.Problem(); problem != nil {
		return fmt.Errorf("the replica of node %s has failed: %w", n.name, problem)
	}
	return nil
}

// MajorityFreeSpace returns the free disk that a majority of the cluster's replicas have.
func (n *Node) MajorityFreeSpace() (bytes uint64, known bool) { return n.member.MajorityFreeSpace() }

// List describes the nodes, as the leader at a position sees them.
func (n *Node) List(position uint64) []messages.Node {
	states := n.member.ReplicaStates()
	own := n.member.DescribeHealth(peers.Beat{Node: n.name, Role: messages.NodeLeader, Position: position})
	var nodes []messages.Node
	for _, heard := range append([]peers.Heard{{Beat: own, At: time.Now()}}, n.peers.Others()...) {
		node := messages.Node{
			Name: heard.Node, Role: heard.Role, Lag: position - min(position, heard.Position),
			Replica: replicaState(heard.Beat, states[heard.Node]), Problem: heard.Problem, FreeDisk: heard.FreeDisk,
		}
		if !heard.Alive() {
			node.Role = messages.NodeSilent
			node.SilentFor = messages.Duration(time.Since(heard.At).Round(time.Second))
			node.FreeDisk = nil
		}
		nodes = append(nodes, node)
		delete(states, heard.Node)
	}
	for server, state := range states {
		if cluster.IsNodeName(server) {
			nodes = append(nodes, messages.Node{Name: server, Role: messages.NodeSilent, Replica: state})
		}
	}
	slices.SortFunc(nodes, func(a, b messages.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// replicaState puts a node's own word before that of the leading replica, which knows nothing of the
// snapshots' streams, and takes some seconds to notice that a copy has failed or been wiped.
func replicaState(beat peers.Beat, located string) string {
	switch {
	case beat.Problem != "":
		return messages.ReplicaFailed
	case beat.CatchingUp && located != persistence.ReplicaOffline:
		return persistence.ReplicaBehind
	}
	return located
}

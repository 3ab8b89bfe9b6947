package actors

import (
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

func (n *node) stand(change func(*peers.Beat)) {
	beat := *n.standing.Load()
	change(&beat)
	n.standing.Store(&beat)
}

func (n *node) beat() {
	beat := *n.standing.Load()
	if t := n.term.Load(); t != nil {
		at := t.writer.Cursor()
		beat = peers.Beat{Role: messages.NodeLeader, Epoch: uint64(at.Epoch), Sequence: at.Sequence, Position: uint64(at.Position), Snapshot: t.keeper.Latest()}
	}
	switch {
	case n.visiting.Load():
		n.peers.SayAsVisitor(n.identify(beat))
	// A node that clients cannot reach is of no use to them, and keeps silent.
	case n.conn.IsConnected():
		n.peers.Say(n.describeHealth(n.identify(beat)))
	}
}

// standsApart reports whether this node's clients are on a NATS that no other node is on.
func (n *node) standsApart() bool { return n.clients != nil && n.config.Cluster == nil }

func (n *node) hasMajority() bool { return n.config.Cluster == nil || len(n.peers.Living()) > 0 }

// list describes the nodes, as the leader at a position sees them.
func (n *node) list(position uint64) []messages.Node {
	states := map[string]string{}
	if replicas := n.replicas.Load(); replicas != nil {
		for _, replica := range *replicas {
			states[replica.Server] = replica.State
		}
	}
	own := n.describeHealth(peers.Beat{Node: n.name, Role: messages.NodeLeader, Position: position})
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
		if isNodeName(server) {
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

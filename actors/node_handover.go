package actors

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// handoverPatience is how long a leader that has resigned waits to hear of the next.
const handoverPatience = 3 * time.Second

// handOver is the admin verb.
func (b *Broker) handOver(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	var request messages.Handover
	if refusal := messages.DecodeRequest(data, &request); refusal != nil {
		return nil, refusal
	}
	n, t := b.node, b.term.Load()
	if n == nil || t == nil {
		return nil, messages.NotFound.Errorf("this broker has no standby to hand over to")
	}
	outcome, refusal := n.passLead(ctx, t, request.To)
	if refusal != nil {
		return nil, refusal
	}
	reply, _ := messages.Encode(outcome) // Texts and a number always encode.
	return reply, nil
}

// passLead returns when the node with a name leads or, if that is empty, any other than this one.
func (n *node) passLead(ctx context.Context, t *term, name string) (*messages.HandedOver, *messages.Error) {
	epoch := uint64(t.writer.Epoch())
	if name == n.name {
		// Only the journal can tell that no other node has taken over meanwhile.
		if t.engine.Do(ctx, func(*broker.Broker) {}) != nil {
			return nil, messages.Conflict.Errorf("node %s has lost the lead; see parley status", messages.Quote(name))
		}
		return &messages.HandedOver{From: name, To: name, Epoch: epoch}, nil
	}
	successor, refusal := n.chooseSuccessor(name)
	if refusal != nil {
		return nil, refusal
	}
	select {
	case t.handovers <- successor:
	default:
	}
	leader, found := n.awaitLeader(ctx, epoch+1, 3*handoverPatience)
	switch {
	case !found:
		return nil, messages.Conflict.Errorf("node %s has resigned, and no other has taken the lead; see parley status",
			messages.Quote(n.name))
	case name != "" && leader.Node != name:
		return nil, messages.Conflict.Errorf("node %s did not take over, and %s leads in its place; see parley status",
			messages.Quote(name), messages.Quote(leader.Node))
	}
	return &messages.HandedOver{From: n.name, To: leader.Node, Epoch: leader.Epoch}, nil
}

// chooseSuccessor returns the standby with a name or, if that is empty, the one that has come furthest.
func (n *node) chooseSuccessor(name string) (string, *messages.Error) {
	ready := n.readyStandbys()
	if len(ready) == 0 {
		return "", messages.NotFound.Errorf("no standby is ready to take over; see parley status")
	}
	if name == "" {
		return slices.MaxFunc(ready, func(a, b peers.Heard) int { return cmp.Compare(a.Sequence, b.Sequence) }).Node, nil
	}
	names := peers.Names(ready)
	if !slices.Contains(names, name) {
		return "", messages.NotFound.Errorf("node %s is not among the standbys that are ready and have room on disk: %q",
			messages.Quote(name), names)
	}
	return name, nil
}

// readyStandbys returns the other nodes that could take over now.
func (n *node) readyStandbys() []peers.Heard {
	return slices.DeleteFunc(n.peers.Living(), func(other peers.Heard) bool {
		return other.Role != messages.NodeStandby || !other.FitToLead()
	})
}

// resign ends a term in good order, and tells the successor, if any, not to wait for silence.
func (n *node) resign(t *term, successor string) error {
	epoch := uint64(t.writer.Epoch())
	n.standing.Store(&peers.Beat{Role: messages.NodeLoading, Epoch: epoch})
	err := t.end()
	n.stand(func(beat *peers.Beat) { beat.Successor = successor })
	n.beat()
	if successor != "" {
		// This node's replica may be needed for the successor's first append.
		leader, _ := n.awaitLeader(context.Background(), epoch+1, handoverPatience)
		n.config.Logger.Info("resigned", "node", n.name, "successor", leader.Node)
	}
	return err
}

func (n *node) awaitLeader(ctx context.Context, epoch uint64, patience time.Duration) (leader peers.Heard, found bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	background.Every(ctx, lookInterval/4, func() {
		leader, found = n.peers.Leader(epoch)
		if found {
			cancel()
		}
	})
	return leader, found
}

// passReplica moves the lead of the journal's stream off a node that is about to stop, or to fill its disk.
func (n *node) passReplica() {
	journal := n.journal.Load()
	if journal == nil || n.config.Cluster == nil || !n.hasMajority() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*askTimeout)
	defer cancel()
	// If either fails, the others elect a leader by themselves, only later.
	placement, _ := persistence.Locate(ctx, n.streams)
	if slices.Contains(placement.Replicas, persistence.Replica{Server: n.name, State: persistence.ReplicaLeader}) {
		_ = journal.StepDown(ctx)
	}
}

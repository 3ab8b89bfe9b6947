package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/messages"
)

// handoverPatience is how long a leader that has resigned waits to hear of the next.
const handoverPatience = 3 * time.Second

// PassLead returns when the node with a name leads or, if that is empty, any other than this one.
func (n *Node) PassLead(
	ctx context.Context, l *leader.Leader, name string,
) (*messages.HandedOver, *messages.Error) {
	epoch := l.Epoch()
	if name == n.name {
		// Only the journal can tell that no other node has taken over meanwhile.
		if l.Ping(ctx) != nil {
			return nil, messages.Conflict.Errorf("node %s has lost the lead; see parley status", messages.Quote(name))
		}
		return &messages.HandedOver{From: name, To: name, Epoch: epoch}, nil
	}
	successor, refusal := n.chooseSuccessor(name)
	if refusal != nil {
		return nil, refusal
	}
	select {
	case l.Handovers <- successor:
	default:
	}
	next, found := n.awaitLeader(ctx, epoch+1, 3*handoverPatience)
	switch {
	case !found:
		return nil, messages.Conflict.Errorf("node %s has resigned, and no other has taken the lead; see parley status",
			messages.Quote(n.name))
	case name != "" && next.Node != name:
		return nil, messages.Conflict.Errorf("node %s did not take over, and %s leads in its place; see parley status",
			messages.Quote(name), messages.Quote(next.Node))
	}
	return &messages.HandedOver{From: n.name, To: next.Node, Epoch: next.Epoch}, nil
}

// chooseSuccessor returns the standby with a name or, if that is empty, the one that has come furthest.
func (n *Node) chooseSuccessor(name string) (string, *messages.Error) {
	ready := n.readyStandbys()
	if len(ready) == 0 {
		return "", messages.NotFound.Errorf("no standby is ready to take over; see parley status")
	}
	if name == "" {
		furthest := slices.MaxFunc(ready, func(a, b peers.Heard) int { return cmp.Compare(a.Sequence, b.Sequence) })
		return furthest.Node, nil
	}
	names := peers.Names(ready)
	if !slices.Contains(names, name) {
		const format = "node %s is not among the standbys that are ready and have room on disk: %q"
		return "", messages.NotFound.Errorf(format, messages.Quote(name), names)
	}
	return name, nil
}

// readyStandbys returns the other nodes that could take over now.
func (n *Node) readyStandbys() []peers.Heard {
	return slices.DeleteFunc(n.peers.Living(), func(other peers.Heard) bool {
		return other.Role != messages.NodeStandby || !other.FitToLead()
	})
}

// resign stops a leader in good order, and tells the successor, if any, not to wait for silence.
func (n *Node) resign(l *leader.Leader, successor string) error {
	epoch := l.Epoch()
	n.standing.Store(&peers.Beat{Role: messages.NodeLoading, Epoch: epoch})
	hopeful, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	stopWatching := background.Spawn(hopeful, func(ctx context.Context) {
		// Without a majority no append is confirmed and no successor leads, so neither is waited for.
		if n.journal.IsClustered() && n.awaitSolitude(ctx) {
			l.Abandon()
			giveUp()
		}
	})
	defer stopWatching()
	err := l.Stop()
	n.changeStanding(func(beat *peers.Beat) { beat.Successor = successor })
	n.beat()
	if successor != "" {
		// This node's replica may be needed for the successor's first append.
		next, _ := n.awaitLeader(hopeful, epoch+1, handoverPatience)
		n.logger.Info("resigned", "node", n.name, "successor", next.Node)
	}
	return err
}

// awaitSolitude returns true once all other nodes are gone, or false when the context ends. It counts looks and not
// time, since after a stall of this node the others seem silent until their beats have been read.
func (n *Node) awaitSolitude(ctx context.Context) bool {
	const looksNeeded = 10
	for looksAlone := 0; looksAlone < looksNeeded && ctx.Err() == nil; {
		background.Pause(ctx, peers.BeatInterval)
		looksAlone++
		if len(n.peers.Living()) > 0 {
			looksAlone = 0
		}
	}
	return ctx.Err() == nil
}

// awaitLeader returns the node that is heard to lead at this epoch or a later one, if any is in time.
func (n *Node) awaitLeader(ctx context.Context, epoch uint64, patience time.Duration) (next peers.Heard, found bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	background.Every(ctx, lookInterval/4, func() {
		next, found = n.peers.Leader(epoch)
		if found {
			cancel()
		}
	})
	return next, found
}

package actors

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const (
	// admissionPatience is how long a start waits to learn whether its node may join. A node that
	// joins later makes the clients that it has by then reconnect.
	admissionPatience = time.Second
	// hearingTime is how long a visitor that hears one node listens for the other.
	hearingTime = 2 * peers.Silence
	// lingerTime lets other visitors hear one that has been admitted, before it drops its links to start
	// anew. One that has not would join late, and JetStream's first election would fail without it.
	lingerTime = 2 * peers.BeatInterval
)

// join waits until the other nodes show that this one belongs with them, and then starts its stores.
func (n *node) join(ctx context.Context) error {
	if err := n.visit(ctx); err != nil {
		return err
	}
	n.visiting.Store(false)
	// A store would fail at once, so it is started when there is room.
	if n.diskIsFull() {
		return nil
	}
	for _, server := range n.servers() {
		if err := server.Relaunch(); err != nil {
			return err
		}
	}
	return nil
}

// visit returns an error if this node is a stranger, or the context ends first.
func (n *node) visit(ctx context.Context) error {
	raftID, err := embedded.RaftID(n.name)
	if err != nil {
		return err
	}
	visit := peers.Visit{RaftID: raftID, Own: n.identify(peers.Beat{})}
	alone := time.Now()
	n.lastTrouble = time.Now()
	for ; ctx.Err() == nil; background.Pause(ctx, lookInterval) {
		visit.Members = n.peers.Living()
		visit.Visitors = n.peers.Visitors()
		if len(visit.Members)+len(visit.Visitors) == 0 {
			alone = time.Now()
		}
		visit.Waited = time.Since(alone) > hearingTime
		// Members tell their roster themselves, unless they are of an earlier release or have yet to learn it.
		if slices.ContainsFunc(visit.Members, func(member peers.Heard) bool { return member.Roster.Group == "" }) {
			placement, err := n.locate(ctx)
			visit.Located = rosterOf(placement)
			visit.NoJournal = errors.Is(err, jetstream.ErrStreamNotFound)
		}
		err := visit.Admit()
		if err == nil {
			if len(visit.Visitors) > 0 {
				background.Pause(ctx, lingerTime)
			}
			return ctx.Err()
		}
		if !errors.Is(err, peers.ErrUndecided) {
			return fmt.Errorf("node %s may not join: %w", messages.Quote(n.name), err)
		}
		n.warnOfWait("waiting to join the cluster", err)
	}
	return ctx.Err()
}

// identify adds to a beat who says it.
func (n *node) identify(beat peers.Beat) peers.Beat {
	beat.Node = n.name
	beat.Roster = *n.roster.Load()
	if n.config.Cluster != nil && beat.Roster.Group == "" {
		_, err := os.Stat(n.dir.MarkFile())
		beat.Empty = errors.Is(err, os.ErrNotExist)
	}
	return beat
}

func (n *node) locate(ctx context.Context) (persistence.Placement, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return persistence.Locate(ctx, n.streams)
}

func rosterOf(placement persistence.Placement) embedded.Roster {
	roster := embedded.Roster{Group: placement.Group}
	for _, replica := range placement.Replicas {
		roster.Nodes = append(roster.Nodes, replica.Server)
	}
	slices.Sort(roster.Nodes)
	return roster
}

// noteRoster keeps a roster that is new, or has names that the known one lacks.
func (n *node) noteRoster(roster embedded.Roster) {
	known := n.roster.Load()
	namesMore := slices.ContainsFunc(roster.Nodes, func(node string) bool {
		return isNodeName(node) && !slices.Contains(known.Nodes, node)
	})
	// A replica that has just been elected may not list all the others yet.
	if len(roster.Nodes) < clusterReplicas || roster.Group == known.Group && !namesMore {
		return
	}
	// A disk that takes no writes shows as the node's problem, and the next look tries again.
	if n.dir.SetRoster(roster) == nil {
		n.roster.Store(&roster)
	}
}

func (n *node) forgetStrangers(ctx context.Context) {
	const interval = 3 * time.Second
	background.Every(ctx, interval, func() {
		for _, server := range n.servers() {
			if err := server.ForgetStrangers(ctx, *n.roster.Load()); err != nil && ctx.Err() == nil {
				n.config.Logger.Warn("a stranger still counts for the cluster's majority", "error", err)
			}
		}
	})
}

// isNodeName tells a name from the sentence that JetStream gives for a server that it has yet to hear.
func isNodeName(server string) bool { return messages.CheckBrokerName(server) == nil }

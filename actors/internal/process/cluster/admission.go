package cluster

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
	"github.com/parley/parley/persistence/embedded"
)

const (
	// admissionInterval is how often a visitor considers whether it may join.
	admissionInterval = 20 * time.Millisecond
	// hearingTime is how long a visitor that hears one node listens for the other.
	hearingTime = 2 * peers.Silence
	// lingerTime lets other visitors hear one that has been admitted, before it drops its links to start
	// anew. One that has not would join late, and JetStream's first election would fail without it.
	lingerTime = 2 * peers.BeatInterval
)

// IsVisiting reports whether the node has yet to be admitted to its cluster.
func (m *Member) IsVisiting() bool { return m.visiting.Load() }

// Join waits until the other nodes show that this one belongs with them, and then starts its stores.
// Meanwhile it tells waiting, again and again, why it waits.
func (m *Member) Join(ctx context.Context, waiting func(reason error)) error {
	if err := m.visit(ctx, waiting); err != nil {
		return err
	}
	m.visiting.Store(false)
	// A store would fail at once, so it is started when there is room.
	if m.config.Disk.IsFull() {
		return nil
	}
	for _, server := range m.servers() {
		if err := server.Relaunch(); err != nil {
			return err
		}
	}
	return nil
}

// visit returns an error if this node is a stranger, or the context ends first.
func (m *Member) visit(ctx context.Context, waiting func(reason error)) error {
	raftID, err := embedded.RaftID(m.config.Node)
	if err != nil {
		return err
	}
	visit := peers.Visit{RaftID: raftID, Own: m.Identify(peers.Beat{})}
	heardNobodyAt := time.Now()
	for ; ctx.Err() == nil; background.Pause(ctx, admissionInterval) {
		visit.Members = m.config.Peers.Living()
		visit.Visitors = m.config.Peers.Visitors()
		if len(visit.Members)+len(visit.Visitors) == 0 {
			heardNobodyAt = time.Now()
		}
		visit.Waited = time.Since(heardNobodyAt) > hearingTime
		// Members tell their roster themselves, unless they are of an earlier release or have yet to learn it.
		if slices.ContainsFunc(visit.Members, func(member peers.Heard) bool { return member.Roster.Group == "" }) {
			placement, err := m.locate(ctx)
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
			return fmt.Errorf("node %s may not join: %w", messages.Quote(m.config.Node), err)
		}
		waiting(err)
	}
	return ctx.Err()
}

// Identify adds to a beat who says it.
func (m *Member) Identify(beat peers.Beat) peers.Beat {
	beat.Node = m.config.Node
	beat.Roster = *m.roster.Load()
	if m.config.Journal.IsClustered() && beat.Roster.Group == "" {
		_, err := os.Stat(m.config.Dir.MarkFile())
		beat.Empty = errors.Is(err, os.ErrNotExist)
	}
	return beat
}

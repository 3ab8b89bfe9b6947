package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

func rosterOf(placement persistence.Placement) embedded.Roster {
	roster := embedded.Roster{Group: placement.Group}
	for _, replica := range placement.Replicas {
		roster.Nodes = append(roster.Nodes, replica.Server)
	}
	slices.Sort(roster.Nodes)
	return roster
}

// noteRoster keeps a roster that is new, or has names that the known one lacks.
func (m *Member) noteRoster(roster embedded.Roster) {
	known := m.roster.Load()
	namesMore := slices.ContainsFunc(roster.Nodes, func(node string) bool {
		return IsNodeName(node) && !slices.Contains(known.Nodes, node)
	})
	// A replica that has just been elected may not list all the others yet.
	if len(roster.Nodes) < journal.ClusterReplicas || roster.Group == known.Group && !namesMore {
		return
	}
	// A disk that takes no writes shows as the node's problem, and the next look tries again.
	if m.config.Dir.SetRoster(roster) == nil {
		m.roster.Store(&roster)
	}
}

func (m *Member) forgetStrangers(ctx context.Context) {
	const interval = 3 * time.Second
	background.Every(ctx, interval, func() {
		for _, server := range m.servers() {
			if err := server.ForgetStrangers(ctx, *m.roster.Load()); err != nil && ctx.Err() == nil {
				m.config.Logger.Warn("a stranger still counts for the cluster's majority", "error", err)
			}
		}
	})
}

// IsNodeName tells a name from the sentence that JetStream gives for a server that it has yet to hear.
func IsNodeName(server string) bool { return messages.CheckBrokerName(server) == nil }

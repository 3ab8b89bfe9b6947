package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/persistence"
)

func (m *Member) locate(ctx context.Context) (persistence.Placement, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	return m.config.Journal.Locate(ctx)
}

func (m *Member) watchReplicas(ctx context.Context) {
	background.Every(ctx, time.Second, func() { m.lookAtReplicas(ctx) })
}

// lookAtReplicas keeps what status and the roster need, and spares the cluster the election that
// would follow if the disk under the leading replica filled.
func (m *Member) lookAtReplicas(ctx context.Context) {
	if m.config.Journal.Journal() == nil {
		return
	}
	placement, _ := m.locate(ctx) // Without it, status says nothing of replicas.
	m.replicas.Store(&placement.Replicas)
	m.noteRoster(rosterOf(placement))
	lagging := slices.ContainsFunc(placement.Replicas, func(replica persistence.Replica) bool {
		return replica.State != persistence.ReplicaLeader && replica.State != persistence.ReplicaCurrent
	})
	if !lagging && !m.FitToLead() {
		m.StepDownReplica()
	}
}

// ReplicaStates returns the state of each replica as it was last seen, by the name of its server.
func (m *Member) ReplicaStates() map[string]string {
	states := map[string]string{}
	if replicas := m.replicas.Load(); replicas != nil {
		for _, replica := range *replicas {
			states[replica.Server] = replica.State
		}
	}
	return states
}

// StepDownReplica moves the lead of the journal's stream off a node that is about to stop, or to fill its disk.
func (m *Member) StepDownReplica() {
	journal := m.config.Journal.Journal()
	hasMajority := len(m.config.Peers.Living()) > 0
	if journal == nil || !m.config.Journal.IsClustered() || !hasMajority {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*AskTimeout)
	defer cancel()
	// If either fails, the others elect a leader by themselves, only later.
	placement, _ := m.config.Journal.Locate(ctx)
	leading := persistence.Replica{Server: m.config.Node, State: persistence.ReplicaLeader}
	if slices.Contains(placement.Replicas, leading) {
		_ = journal.StepDown(ctx)
	}
}

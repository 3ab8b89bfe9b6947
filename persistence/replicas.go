package persistence

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Replica is one server's copy of a journal.
type Replica struct {
	Server string
	// State is leader, current, behind or offline.
	State string
}

// ReplicaLeader is the state of the replica that takes appends.
const ReplicaLeader = "leader"

// CheckLed refuses what a stream says of itself while it has no leader. Then any replica answers,
// and one that lags looks like a stream that has lost its end.
func CheckLed(info *jetstream.StreamInfo) error {
	if info.Config.Replicas > 1 && info.Cluster != nil && info.Cluster.Leader == "" {
		return fmt.Errorf("stream %s has no leader", info.Config.Name)
	}
	return nil
}

// Replicas returns the copies of the records, or none if they are not on a cluster.
func (j *Journal) Replicas(ctx context.Context) ([]Replica, error) {
	s, onJetStream := j.storage.(*jetStream)
	if !onJetStream {
		return nil, nil
	}
	stream, err := s.JetStream.Stream(ctx, s.recordsConfig().Name)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return nil, err
	}
	cluster := stream.CachedInfo().Cluster
	replicas := []Replica{{cluster.Leader, ReplicaLeader}}
	for _, peer := range cluster.Replicas {
		replica := Replica{peer.Name, "behind"}
		if peer.Offline || peer.Active > requestTimeout/3 {
			replica.State = "offline"
		} else if peer.Current {
			replica.State = "current"
		}
		replicas = append(replicas, replica)
	}
	return replicas, nil
}

// StepDown has another replica of the records take the lead, which is far quicker than an election,
// and the way past a replica that is damaged.
func (j *Journal) StepDown(ctx context.Context) error {
	s, onJetStream := j.storage.(*jetStream)
	if !onJetStream {
		return nil
	}
	if _, err := s.JetStream.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.LEADER.STEPDOWN."+s.recordsConfig().Name, nil); err != nil {
		return fmt.Errorf("ask the journal's stream to change its leader: %w", err)
	}
	return nil
}

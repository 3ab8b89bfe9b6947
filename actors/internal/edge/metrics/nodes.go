package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// ReplicaFailed is what every node of a cluster says of itself, whether or not a leader hears it.
func ReplicaFailed(failure func() error) prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "parley_replica_failed", Help: "1 if this node cannot store its replica."}
	return prometheus.NewGaugeFunc(options, func() float64 { return flag(failure() != nil) })
}

func (f figures) node(node *messages.Node) {
	f.gauge("node_up", "1 if the leader hears the node.", flag(node.Role != messages.NodeSilent))
	f.gauge("node_lag", "Entries that the node has yet to apply.", float64(node.Lag))
	if node.Replica != "" {
		current := node.Replica == persistence.ReplicaLeader || node.Replica == persistence.ReplicaCurrent
		f.gauge("node_replica_current", "1 unless the node's replica is behind, offline or has failed.", flag(current))
	}
	if node.FreeDisk != nil {
		f.gauge("node_disk_free_bytes", "Free room on the node's disk.", float64(*node.FreeDisk))
	}
}

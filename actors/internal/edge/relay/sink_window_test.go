package relay

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyAStreamWithoutPeersGetsChains(t *testing.T) {
	t.Parallel()
	moving := &jetstream.ClusterInfo{Leader: "a", Replicas: []*jetstream.PeerInfo{{Name: "b"}}}
	for name, c := range map[string]struct {
		cluster *jetstream.ClusterInfo
		want    binding
	}{
		"one server":         {nil, chained},
		"alone in a cluster": {&jetstream.ClusterInfo{Leader: "a"}, chained},
		"being moved":        {moving, unbound},
	} {
		info := &jetstream.StreamInfo{Config: jetstream.StreamConfig{Replicas: 1}, Cluster: c.cluster}
		to := &target{stream: &stream{info: info}}
		if got := to.binding(); got != c.want {
			t.Errorf("%s: the binding is %d, want %d", name, got, c.want)
		}
	}
}

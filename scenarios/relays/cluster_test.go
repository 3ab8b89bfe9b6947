package relays

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// joinCluster starts the other servers of a cluster.
func joinCluster(t *testing.T, size int, others *[]*server.Server) func(*server.Options) {
	return func(own *server.Options) {
		// JetStream wants a route to be named, so the first server's leads to itself.
		seed := ""
		for i := range size {
			options := own
			if i < size-1 {
				options = serverOptions(t)
			}
			options.ServerName = fmt.Sprint("s", i)
			options.Cluster = server.ClusterOpts{Name: "outside", Host: options.Host, Port: server.RANDOM_PORT}
			if i == 0 {
				options.Cluster.Port = freePort(t)
				seed = fmt.Sprint("nats://", options.Host, ":", options.Cluster.Port)
			}
			options.Routes = server.RoutesFromStr(seed)
			if options != own {
				*others = append(*others, serve(t, options))
			}
		}
	}
}

// awaitCluster waits for a leader that knows all servers. It lists them a moment before it answers requests.
func (s *site) awaitCluster(others []*server.Server) {
	s.t.Helper()
	all := append([]*server.Server{s.nats}, others...)
	s.eventually("the cluster has formed", func() bool {
		return slices.ContainsFunc(all, func(one *server.Server) bool {
			return one.JetStreamIsLeader() && len(one.JetStreamClusterPeers()) == len(all)
		})
	})
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	return listener.Addr().(*net.TCPAddr).Port
}

// allowOnly gives the account limits for streams with these numbers of replicas, and no others.
func allowOnly(t *testing.T, on *server.Server, replicas ...int) {
	tiers := map[string]server.JetStreamAccountLimits{}
	for _, count := range replicas {
		tiers[fmt.Sprint("R", count)] = server.JetStreamAccountLimits{MaxStore: 1 << 30, MaxStreams: 2, MaxConsumers: 2}
	}
	must(t, on.GlobalAccount().UpdateJetStreamLimits(tiers))
}

func TestLoneServerWithTiers(t *testing.T) {
	s := newSite(t)
	allowOnly(t, s.nats, 1)
	s.apply(webSource)
	s.publish("web.a", "1")
	s.expect("a:1")
}

func TestStreamsOnAnOutsideCluster(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			var others []*server.Server
			s := newSite(t, joinCluster(t, size, &others))
			s.awaitCluster(others)
			for _, one := range append(others, s.nats) {
				allowOnly(t, one, size, 3)
			}
			s.apply(webSource)
			s.publish("web.a", "0")
			s.expect("a:0")
			stream, err := s.streams.Stream(s.ctx, "WEB")
			must(t, err)
			if replicas := stream.CachedInfo().Config.Replicas; replicas != size {
				t.Errorf("the stream has %d replicas", replicas)
			}

			jobs := s.makeStream(jetstream.StreamConfig{
				Name: "JOBS", Subjects: []string{"jobs.*"}, Retention: jetstream.WorkQueuePolicy, Replicas: size,
			})
			s.apply(`{"sources":{"jobs":{"stream":"JOBS","subjects":["jobs.a"],"to":"orders","group_token":2}}}`)
			s.publish("jobs.b", "1")
			s.publish("jobs.a", "2")
			s.expect("a:2")
			s.restart()
			s.apply(`{"sources":{"jobs":{"stream":"JOBS","to":"orders","group_token":2}}}`)
			s.expect("b:1")
			s.holds(jobs, 0)
			s.expectDead()
		})
	}
}

package cluster

import (
	"syscall"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// site is the processes of one broker, and what tests do to them.
type site struct {
	*nodes.Cluster
	t *testing.T
}

func startCluster(t *testing.T, hosts []nodes.Host, flags ...string) *site {
	t.Helper()
	return &site{nodes.Start(t, process.Binary(t), hosts, flags...), t}
}

func siteAt(t *testing.T, urls []string, running ...*nodes.Node) *site {
	t.Helper()
	return &site{nodes.At(t, urls, running...), t}
}

// lead moves the broker's lead to the node that leads the journal's stream, or away from it.
func (s *site) lead(withStream bool) nodes.Roles {
	s.t.Helper()
	now := s.Whole()
	for ; (now.Leader == now.StreamLeader) != withStream; now = s.Whole() {
		to := now.StreamLeader
		if !withStream {
			to = s.Others(to)[0]
		}
		s.PassLead(to.Name)
	}
	return now
}

// startLoad starts every kind of client.
func (s *site) startLoad(streamReplicas int) *load.Load {
	const customers, workers, keyClients = 2, 3, 3
	s.t.Helper()
	_, err := s.Admin.Apply(patient(s.t), messages.Apply{Catalog: messages.Catalog{Services: load.Services}})
	must(s.t, err)
	l := load.New(s.t, s.Connect, *pace)
	l.Lists(4*customers, streamReplicas)
	l.Orders(customers, workers)
	l.Keys(keyClients, 1)
	return l
}

func signal(t *testing.T, n *nodes.Node, which syscall.Signal) { must(t, syscall.Kill(n.PID(), which)) }

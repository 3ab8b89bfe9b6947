package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

// awaitRosters waits until every node has noted which cluster it belongs to.
func (s *site) awaitRosters() {
	for _, n := range s.Nodes {
		load.Eventually(s.t, func(context.Context) error {
			_, err := os.Stat(filepath.Join(n.DataDir(), "cluster.json"))
			return err
		})
	}
}

func TestStrangersAreRefusedAndCostNothing(t *testing.T) {
	t.Parallel()
	hosts := nodes.LoopbackHosts(t)
	s := startCluster(t, hosts)
	fourth := append(nodes.Flags(t, hosts, 0), "--node", "n4", "--cluster", nodes.LoopbackHosts(t)[0].Links)
	refuses(t, `no node "n4", only ["n1" "n2" "n3"]`, fourth...)

	third := s.Nodes[2]
	third.Stop()
	mistyped := func(name string) []string {
		return append(nodes.Flags(t, hosts, 2), "--node", name, "--data", third.DataDir())
	}
	refuses(t, `is for node "n3"`, mistyped("m3")...)
	must(t, os.RemoveAll(third.DataDir()))
	refuses(t, `no node "m3"`, mistyped("m3")...)
	refuses(t, `another running node is called "n1"`, mistyped("n1")...)

	// The directory is still empty, so it replaces the node.
	third.Start()
	s.Whole()
	if isLong() {
		s.expectToleranceOfAFault()
	}
}

// expectToleranceOfAFault starts a node while another is down. It reads the journal through a new
// consumer, which takes a majority of all the servers that JetStream counts.
func (s *site) expectToleranceOfAFault() {
	s.t.Helper()
	s.count("key")
	s.Nodes[0].Stop()
	s.Nodes[1].Stop()
	rebuilds := strings.Count(s.Nodes[1].Log(), "state rebuilt")
	s.Nodes[1].Start()
	load.Eventually(s.t, func(context.Context) error {
		if strings.Count(s.Nodes[1].Log(), "state rebuilt") == rebuilds {
			return errors.New("the node has not read the journal")
		}
		return nil
	})
	if count := s.count("key"); count != 2 {
		s.t.Errorf("the second increment gives %d", count)
	}
}

// barge joins a server to a node's link as earlier releases do, without a visit, and then stops it.
func barge(t *testing.T, cluster string, hosts []nodes.Host, offset uint16) {
	link := func(h nodes.Host) string {
		address := netip.MustParseAddrPort(h.Links)
		return netip.AddrPortFrom(address.Addr(), address.Port()+offset).String()
	}
	route := func(h nodes.Host) string { return fmt.Sprintf("nats://parley:%x@%s", "loopback", link(h)) }
	const config = `server_name: m3, jetstream {}
		cluster { name: %q, listen: %q, routes: [%q, %q], authorization { user: parley, password: "%x" } }`
	own := link(nodes.LoopbackHosts(t)[0])
	stranger := startOutside(t, fmt.Sprintf(config, cluster, own, route(hosts[0]), route(hosts[1]), "loopback"))[0]
	load.Eventually(t, func(context.Context) error {
		state, err := stranger.Jsz(nil)
		if err == nil && state.Meta.Size != len(hosts)+1 {
			return fmt.Errorf("JetStream counts %d servers", state.Meta.Size)
		}
		return err
	})
	stranger.Shutdown()
}

func TestAStrangerThatHasJoinedIsForgotten(t *testing.T) {
	t.Parallel()
	long(t)
	hosts := nodes.LoopbackHosts(t)
	s := startCluster(t, hosts)
	barge(t, "parley-journal-main", hosts, 0)
	barge(t, messages.ClusterPrefix+"main", hosts, 1)
	load.Eventually(t, func(context.Context) error {
		logs := s.Nodes[0].Log() + s.Nodes[1].Log() + s.Nodes[2].Log()
		if removals := strings.Count(logs, "server=m3"); removals != 2 {
			return fmt.Errorf("%d of the two clusters have removed the stranger", removals)
		}
		return nil
	})
	s.expectToleranceOfAFault()
}

func TestADirectoryOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	long(t)
	hosts := nodes.LoopbackHosts(t)
	s := startCluster(t, hosts)
	other := startCluster(t, nodes.LoopbackHosts(t))
	other.awaitRosters()
	s.Nodes[2].Stop()
	other.Nodes[2].Stop()
	refuses(t, "belongs to another cluster", append(nodes.Flags(t, hosts, 2), "--data", other.Nodes[2].DataDir())...)
	s.count("key")
}

func TestAHandoverFailsIfAnotherNodeTakesOver(t *testing.T) {
	t.Parallel()
	s := startOutside(t, fit).site(t, 3)
	leader := s.Whole().Leader
	named := s.Others(leader)[0]
	// For a second it still counts as ready.
	signal(t, named, syscall.SIGSTOP)
	outcome, err := s.Admin.Handover(patient(t), messages.Handover{To: named.Name})
	if err == nil || errors.Is(err, messages.Conflict) && !strings.Contains(err.Error(), "leads in its place") {
		t.Errorf("a handover to %s, which is frozen, gives %+v, %v", named.Name, outcome, err)
	}
}

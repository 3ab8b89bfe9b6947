package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/tools"
)

// startOnSmallDisks starts a cluster in which each node has a disk of its own.
func startOnSmallDisks(t *testing.T) *site {
	hosts := nodes.LoopbackHosts(t)
	for i := range hosts {
		disk := tools.MountDisk(t, t.TempDir(), 64)
		hosts[i].DataDir = filepath.Join(disk, "data")
	}
	return startCluster(t, hosts)
}

// ballast is the file that fills a node's own disk.
func ballast(n *nodes.Node) string { return filepath.Join(filepath.Dir(n.DataDir()), "ballast") }

// fill leaves no more than some bytes of a node's disk free.
func fill(t *testing.T, n *nodes.Node, spare int) {
	file, err := os.Create(ballast(n))
	must(t, err)
	defer func() { must(t, file.Close()) }()
	for page := make([]byte, 64<<10); ; {
		var disk syscall.Statfs_t
		must(t, syscall.Statfs(ballast(n), &disk))
		if int(disk.Bavail)*int(disk.Bsize) <= spare {
			return
		}
		if _, err := file.Write(page); !errors.Is(err, syscall.ENOSPC) {
			must(t, err)
		}
	}
}

func TestAFullDiskCostsOnlyItsNode(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*site, nodes.Roles) *nodes.Node{
		"leader":          func(_ *site, now nodes.Roles) *nodes.Node { return now.Leader },
		"leading replica": func(_ *site, now nodes.Roles) *nodes.Node { return now.StreamLeader },
		"neither": func(s *site, now nodes.Roles) *nodes.Node {
			return s.Others(now.Leader, now.StreamLeader)[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "leader" {
				long(t)
			}
			s := startOnSmallDisks(t)
			s.suffer(3, fault{"a full disk", func(s *site, _ int) time.Duration {
				return s.loseDisk(choose(s, s.lead(false)))
			}})
		})
	}
}

// loseDisk fills a node's disk, and then frees it and has that node lead.
func (s *site) loseDisk(victim *nodes.Node) time.Duration {
	pause := s.longestPause(func() {
		fill(s.t, victim, 0)
		s.expectFailed(victim)
	})
	_, err := s.Admin.Handover(patient(s.t), messages.Handover{To: victim.Name})
	if !errors.Is(err, messages.NotFound) {
		s.t.Errorf("a handover to %s gives %v", victim.Name, err)
	}
	must(s.t, os.Remove(ballast(victim)))
	s.expectRecovered(victim)
	return pause
}

// expectFailed waits until another node leads, and all that an operator watches tells of the victim's disk.
func (s *site) expectFailed(victim *nodes.Node) {
	s.t.Helper()
	load.Eventually(s.t, func(ctx context.Context) error {
		for _, path := range []string{"/healthz", "/readyz"} {
			code, page := victim.Get(path)
			if code != http.StatusServiceUnavailable || !strings.Contains(page, "disk is full") {
				return fmt.Errorf("%s gives %d %s", path, code, page)
			}
		}
		status, err := s.Admin.Status(ctx, messages.StatusQuery{})
		if err != nil {
			return err
		}
		var leader *nodes.Node
		for _, listed := range status.Nodes {
			failed := listed.Replica == messages.ReplicaFailed && strings.Contains(listed.Problem, "disk is full")
			leads := listed.Role == messages.NodeLeader
			if failed != (listed.Name == victim.Name) || failed && leads || status.Full != "" {
				return fmt.Errorf("the status is %+v", status)
			}
			if leads {
				leader = s.Named(listed.Name)
			}
		}
		return errors.Join(exports(victim, "parley_replica_failed 1"), exports(leader, "parley_replica_failed 0"),
			exports(leader, `parley_node_replica_current{node="`+victim.Name+`"} 0`))
	})
}

func (s *site) expectRecovered(victim *nodes.Node) {
	s.t.Helper()
	s.Whole()
	s.PassLead(victim.Name)
	for _, path := range []string{"/healthz", "/readyz"} {
		if code, page := victim.Get(path); code != http.StatusOK {
			s.t.Errorf("%s gives %d %s", path, code, page)
		}
	}
}

func exports(n *nodes.Node, metric string) error {
	if _, page := n.GetAs(nodes.Token, "/metrics"); !slices.Contains(strings.Split(page, "\n"), metric) {
		return fmt.Errorf("%s does not export %s", n.Name, metric)
	}
	return nil
}

func TestANodeStartsOnAFullDiskAndWaitsForRoom(t *testing.T) {
	t.Parallel()
	long(t)
	s := startOnSmallDisks(t)
	victim := s.Nodes[0]
	victim.Stop()
	fill(t, victim, 0)
	victim.Start()
	s.expectFailed(victim)
	s.count("key")
	must(t, os.Remove(ballast(victim)))
	s.expectRecovered(victim)
	// Now every commit needs its replica.
	s.Others(victim)[0].Stop()
	if count := s.count("key"); count != 2 {
		t.Errorf("the second increment gives %d", count)
	}
}

func TestTheClusterReturnsAfterEveryDiskWasFull(t *testing.T) {
	t.Parallel()
	long(t)
	s := startOnSmallDisks(t)
	s.count("key")
	for _, n := range s.Nodes {
		fill(t, n, 0)
	}
	for _, n := range s.Nodes {
		load.Eventually(t, func(context.Context) error { return exports(n, "parley_replica_failed 1") })
	}
	for _, n := range s.Nodes {
		must(t, os.Remove(ballast(n)))
	}
	load.Eventually(t, func(context.Context) error { return exports(s.Whole().Leader, "parley_full 0") })
	if count := s.count("key"); count != 2 {
		t.Errorf("the second increment gives %d", count)
	}
	parley(t, "verify", "--server", s.URLs[0])
}

func TestWorkIsRefusedOnlyWhenTwoDisksAreLow(t *testing.T) {
	t.Parallel()
	long(t)
	// That is below the tenth which is kept free.
	const spare = 5 << 20
	s := startOnSmallDisks(t)
	first := s.lead(true).Leader
	fill(t, first, spare)
	load.Eventually(t, func(context.Context) error {
		if now := s.Whole(); now.Leader == first || now.StreamLeader == first {
			return errors.New("the node that is low on disk still leads")
		}
		return nil
	})
	s.count("key")
	fill(t, s.Others(first)[0], spare)
	load.Eventually(t, func(context.Context) error { return exports(s.Whole().Leader, "parley_full 1") })
	must(t, os.Remove(ballast(first)))
	load.Eventually(t, func(context.Context) error { return exports(s.Whole().Leader, "parley_full 0") })
}

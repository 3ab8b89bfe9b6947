package upgrade

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

// rollingSite is three released nodes under load, to be upgraded one by one.
type rollingSite struct {
	*nodes.Cluster
	t       *testing.T
	current build
	load    *load.Load
}

func startRollingSite(t *testing.T, released build) *rollingSite {
	t.Helper()
	s := &rollingSite{t: t, current: thisBuild(t)}
	s.Cluster = nodes.Start(t, released.binary, nodes.LoopbackHosts(t), trimming...)
	s.load = startLoad(t, s.Connect, len(s.Nodes))
	return s
}

// replace restarts a node with this build.
func (s *rollingSite) replace(node *nodes.Node) {
	s.t.Helper()
	node.Stop()
	node.SetBinary(s.current.binary)
	node.Start()
}

// upgrade is one step of the rolling upgrade in docs/cluster.md.
func (s *rollingSite) upgrade(node *nodes.Node) {
	s.t.Helper()
	s.replace(node)
	s.Whole()
	s.load.Await(commitsBetween)
}

// awaitTrim keeps the load running until the history has been trimmed, which a leader cannot do without a majority.
func (s *rollingSite) awaitTrim() {
	s.t.Helper()
	load.Eventually(s.t, func(ctx context.Context) error {
		status, err := s.Admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err == nil && status.Resources.OldestPosition == 0 {
			return fmt.Errorf("nothing is trimmed yet: %+v", status.Resources)
		}
		return err
	})
}

func (s *rollingSite) audit() {
	s.t.Helper()
	s.awaitTrim()
	s.load.Finish()
	s.load.Audit()
	verifyTrimmed(s.current.at(s.t, s.Nodes[0].ClientURL()))
}

func TestRollingUpgradeLosesNothing(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released build) {
		s := startRollingSite(t, released)
		released.at(t, s.Whole().Leader.ClientURL()).run("backup", filepath.Join(t.TempDir(), "before.parley"))
		// A stall of a second moves the lead, so each step asks anew which nodes stand by.
		first := s.Others(s.Whole().Leader)[0]
		s.upgrade(first)
		second := s.Others(first, s.Whole().Leader)[0]
		s.upgrade(second)
		s.upgrade(s.Others(first, second)[0])
		s.audit()
	})
}

// A new node comes to lead too early if the leader fails in mid-upgrade, or the order is not kept. With
// two nodes halted there is no majority, so the load waits until one of them has been upgraded.
func TestNewLeaderHaltsReleasedNodesAndLosesNothing(t *testing.T) {
	forEachOlderFormat(t, func(t *testing.T, released build) {
		s := startRollingSite(t, released)
		early := s.Others(s.Whole().Leader)[0]
		// If the leader stalls, the new node leads without a handover. So the cluster may never be whole here.
		s.replace(early)
		late := s.Others(early)
		load.Eventually(t, func(ctx context.Context) error {
			// The node that hands over may halt before it answers, so only the logs tell.
			_, err := s.Admin.Handover(ctx, messages.Handover{To: early.Name})
			for _, node := range late {
				if !strings.Contains(node.Log(), needsNewer) {
					return errors.Join(fmt.Errorf("%s has not asked for a newer build", node.Name), err)
				}
			}
			return nil
		})
		for _, node := range late {
			if status := node.Wait(); status != 1 {
				t.Errorf("%s exits with %d; want 1", node.Name, status)
			}
		}
		for _, node := range late {
			node.SetBinary(s.current.binary)
			node.Start()
			s.load.Await(commitsBetween)
		}
		s.Whole()
		s.audit()
	})
}

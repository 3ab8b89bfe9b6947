package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// fault harms a whole cluster, mends it, and returns how long clients had to wait.
type fault struct {
	name string
	do   func(s *site, round int) time.Duration
}

// A cluster takes a series of faults in turn, so that each meets what the one before has left.
var series = []struct {
	name   string
	always bool
	flags  []string
	faults []fault
}{
	{"planned", true, trimming, []fault{
		{"handover", handOver}, {"SIGTERM of the leader", stopLeader}, {"SIGKILL of the leader", killLeader(false)},
	}},
	{"frozen", true, nil, []fault{{"SIGSTOP of the leader", freezeLeader}}},
	{"killed", false, nil, []fault{
		{"SIGKILL of both leaders", killLeader(true)}, {"SIGKILL of a standby", killStandby},
	}},
	{"outage", false, trimming, []fault{{"SIGKILL of all", killAll}, {"SIGKILL of two", killTwo}}},
	{"wiped", false, trimming, []fault{{"empty disk", wipe}}},
}

// trimming keeps the leader taking snapshots, and trimming what an absent node has yet to read.
var trimming = []string{"--history-size", "16KiB"}

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, one := range series {
		t.Run(one.name, func(t *testing.T) {
			t.Parallel()
			if !one.always {
				long(t)
			}
			startCluster(t, nodes.LoopbackHosts(t), one.flags...).suffer(3, one.faults...)
		})
	}
}

// suffer runs faults under load, and audits that.
func (s *site) suffer(streamReplicas int, faults ...fault) {
	const kindsOfFault, commitsBetween = 10, 30
	s.t.Helper()
	l := s.startLoad(streamReplicas)
	pauses := make([][]time.Duration, len(faults))
	l.Ticks()
	l.Payments()
	for round := range max(1, (*rounds+kindsOfFault-1)/kindsOfFault) {
		for i, f := range faults {
			l.Await(commitsBetween)
			pauses[i] = append(pauses[i], f.do(s, round).Round(10*time.Millisecond))
			s.Whole()
		}
	}
	l.Await(commitsBetween)
	l.Finish()
	l.Audit()
	parley(s.t, "verify", "--server", s.URLs[0])
	for i, f := range faults {
		s.t.Logf("%s: pauses of %v", f.name, slices.Sorted(slices.Values(pauses[i])))
	}
}

func handOver(s *site, round int) time.Duration {
	to := s.Others(s.Whole().Leader)[round%2]
	pause := s.longestPause(func() { s.runHandover(to) })
	if leader := s.Whole().Leader; leader != to {
		s.t.Errorf("%s leads after a handover to %s", leader.Name, to.Name)
	}
	for _, n := range s.Nodes {
		status, page := n.GetAs(nodes.Token, "/api/status")
		if status != http.StatusOK || !strings.Contains(page, `"name":"`+to.Name+`","role":"leader"`) {
			s.t.Errorf("the console of %s answers %d %s", n.Name, status, page)
		}
	}
	return pause
}

var notReady = regexp.MustCompile("no standby is ready|is not among the standbys that are ready")

// runHandover repeats the command only while the standby is not ready, as when it stalls or a trim has passed it.
// That refusal changes nothing. The handover that is accepted must succeed.
func (s *site) runHandover(to *nodes.Node) {
	s.t.Helper()
	binary := process.Binary(s.t)
	arguments := []string{"handover", to.Name, "--server", s.URLs[0], "--timeout", load.Patience.String()}
	load.Eventually(s.t, func(context.Context) error {
		output, err := exec.CommandContext(patient(s.t), binary, arguments...).CombinedOutput()
		if err == nil {
			return nil
		}
		err = fmt.Errorf("a handover to %s: %w\n%s", to.Name, err, output)
		if !notReady.Match(output) {
			s.t.Fatal(err)
		}
		return err
	})
}

func stopLeader(s *site, round int) time.Duration {
	leader := s.lead(s.Replicated && round%2 == 0).Leader
	defer leader.Start()
	return s.longestPause(leader.Stop)
}

func killLeader(withStream bool) func(*site, int) time.Duration {
	return func(s *site, _ int) time.Duration {
		leader := s.lead(withStream).Leader
		defer leader.Start()
		return s.longestPause(leader.Kill)
	}
}

// killStandby takes the stream's leader in every other round.
func killStandby(s *site, round int) time.Duration {
	now := s.lead(false)
	victim := []*nodes.Node{now.StreamLeader, s.Others(now.Leader, now.StreamLeader)[0]}[round%2]
	defer victim.Start()
	return s.longestPause(victim.Kill)
}

func freezeLeader(s *site, round int) (pause time.Duration) {
	leader := s.lead(round%2 == 1).Leader
	freeze := func() { signal(s.t, leader, syscall.SIGSTOP) }
	s.depose(leader, func() { pause = s.longestPause(freeze) }, func() { signal(s.t, leader, syscall.SIGCONT) })
	return pause
}

func killAll(s *site, _ int) time.Duration {
	return s.longestPause(func() {
		// Frozen first, so that none outlives another.
		for _, n := range s.Nodes {
			signal(s.t, n, syscall.SIGSTOP)
		}
		for _, n := range s.Nodes {
			n.Kill()
		}
		for _, n := range s.Nodes {
			n.Start()
		}
	})
}

// killTwo brings only one of them back until there is service again.
func killTwo(s *site, round int) time.Duration {
	leader := s.Whole().Leader
	survivor := []*nodes.Node{leader, s.Others(leader)[0]}[round%2]
	victims := s.Others(survivor)
	defer victims[1].Start()
	return s.longestPause(func() {
		victims[0].Kill()
		victims[1].Kill()
		s.expectNoService(survivor)
		victims[0].Start()
	})
}

// wipe then has the node lead, so that the load depends on what it was given.
func wipe(s *site, round int) time.Duration {
	victim := s.lead(round%2 == 0).Leader
	pause := s.longestPause(func() {
		victim.Kill()
		must(s.t, os.RemoveAll(victim.DataDir()))
		victim.Start()
	})
	s.Whole()
	s.PassLead(victim.Name)
	return pause
}

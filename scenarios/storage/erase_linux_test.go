package storage

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

const fewKills = 3

var kills = flag.Int("kills", fewKills, "how often a broker is killed as it trims")

func awaitGone(t *testing.T, secret []byte, dir string) {
	t.Helper()
	load.Eventually(t, func(context.Context) error {
		if paths := filesHolding(t, dir, secret); len(paths) > 0 {
			return fmt.Errorf("the deleted data is still in %v", paths)
		}
		return nil
	})
}

func awaitIn(t *testing.T, secret []byte, dir string, places ...string) {
	t.Helper()
	load.Eventually(t, func(context.Context) error {
		paths := strings.Join(filesHolding(t, dir, secret), " ")
		for _, place := range places {
			if !strings.Contains(paths, place) {
				return fmt.Errorf("the data is not in %s, only in %q", place, paths)
			}
		}
		return nil
	})
}

func TestDeletedDataLeavesEveryFileOnceHistoryHasPassedIt(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now())
	dir := t.TempDir()
	broker := start(t, actors.Config{DataDir: dir, Clock: clock, History: time.Hour})
	u := newUser(t, must(broker.Connect()))
	secret := noise(32)
	kept := noise(32)
	u.post(secret)
	check(t, broker.Snapshot(t.Context()))
	check(t, broker.Snapshot(t.Context()))
	awaitIn(t, secret, dir, "PARLEY_JOURNAL", "PARLEY_SNAPSHOTS_A", "PARLEY_SNAPSHOTS_B")
	u.consume()
	// What comes later shares every block with it.
	for range 2 {
		check(t, broker.Snapshot(t.Context()))
		u.post(kept)
	}
	clock.Advance(time.Hour)
	check(t, broker.Snapshot(t.Context()))
	check(t, broker.Stop())
	if paths := filesHolding(t, dir, secret); len(paths) > 0 {
		t.Errorf("the deleted data is still in %v", paths)
	}
	awaitIn(t, kept, dir, "PARLEY_JOURNAL", "PARLEY_SNAPSHOTS")
	succeed(t, "verify", "--data", dir)
}

func TestDeletedDataLeavesABrokerThatHasGoneQuiet(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now())
	config := actors.Config{DataDir: t.TempDir(), Clock: clock}
	broker := start(t, config)
	u := newUser(t, must(broker.Connect()))
	secret := noise(32)
	u.post(secret)
	check(t, broker.Snapshot(t.Context()))
	u.consume()
	awaitIn(t, secret, config.DataDir, "PARLEY_JOURNAL", "PARLEY_SNAPSHOTS")
	load.Eventually(t, func(ctx context.Context) error {
		clock.Advance(8 * 24 * time.Hour)
		if len(filesHolding(t, config.DataDir, secret)) > 0 {
			return errors.New("the deleted data is still there")
		}
		snapshots, _, err := broker.Journal().Snapshots(ctx)
		if slices.ContainsFunc(snapshots, (*persistence.Snapshot).HasIndex) {
			return errors.New("an index of the trimmed records is still there")
		}
		return err
	})
}

// tinyHistory has a broker take snapshots and trim all the time.
var tinyHistory = []string{"--history-size", "16KiB"}

// passHistory commits until history starts after all that came before.
func (u user) passHistory() {
	u.t.Helper()
	for before := u.status().Position; u.status().Resources.OldestPosition < before; {
		u.post(noise(2 << 10))
		u.consume()
	}
}

func TestDeletedDataLeavesAfterAKillDuringATrim(t *testing.T) {
	t.Parallel()
	server := process.Serve(t, tinyHistory...)
	u := newUser(t, server.Connect())
	for range *kills {
		secret := noise(32)
		u.post(secret)
		u.consume()
		u.passHistory()
		server.Kill()
		server.Start()
		awaitGone(t, secret, server.DataDir())
	}
	succeed(t, "verify", "--server", server.URL())
}

func TestDeletedDataLeavesEveryNodeAlsoOneThatWasDown(t *testing.T) {
	t.Parallel()
	cluster := nodes.Start(t, process.Binary(t), nodes.LoopbackHosts(t), tinyHistory...)
	owner := newUser(t, cluster.Connect())
	other := newUserOf(t, cluster.Connect(), "b")
	for round := range max(1, *kills/3) {
		secret := noise(32)
		owner.post(secret)
		for _, node := range cluster.Nodes {
			// Only a trim has the Raft log compacted so soon, and one may be under way from the round before.
			if round == 0 {
				awaitIn(t, secret, node.DataDir(), "PARLEY_JOURNAL", "_js_")
			}
		}
		other.passHistory()
		for _, node := range cluster.Nodes {
			awaitIn(t, secret, node.DataDir(), "PARLEY_SNAPSHOTS")
		}
		roles := cluster.Whole()
		follower := cluster.Others(roles.Leader, roles.StreamLeader)[0]
		down := []*nodes.Node{follower, roles.StreamLeader, roles.Leader}[round%3]
		owner.consume()
		// It misses the trim, or is killed as it erases. A stop spares the short run the wait for elections.
		if *kills <= fewKills && os.Getenv("CI") == "" {
			down.Stop()
		} else if round%2 == 0 {
			down.Kill()
		}
		other.passHistory()
		down.Abandon()
		down.Start()
		for _, node := range cluster.Nodes {
			awaitGone(t, secret, node.DataDir())
		}
		cluster.Whole()
	}
	succeed(t, "verify", "--server", cluster.Nodes[0].ClientURL())
}

func TestAStartRemovesTheCopyThatAKilledRepairHasLeft(t *testing.T) {
	t.Parallel()
	dir := stoppedBroker(t, t.TempDir(), 1)
	secret := noise(32)
	check(t, os.Mkdir(filepath.Join(dir, "repairing"), 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "repairing", "copy"), secret, 0o600))
	start(t, actors.Config{DataDir: dir})
	if paths := filesHolding(t, dir, secret); len(paths) > 0 {
		t.Errorf("%v is left", paths)
	}
}

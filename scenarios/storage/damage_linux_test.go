package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

// The default is a leap that costs an unguarded server its block, and not the machine its memory.
var leapByte = flag.Int("leap-byte", 3, "which byte of a stored sequence is damaged, from 3 to 7")

// blockBodies of bodyBytes are more than one block holds.
const blockBodies, bodyBytes = 18, 512 << 10

// damageSequence flips a bit in the sequence of the second message of a stream's oldest block.
func damageSequence(t *testing.T, dir, stream string) {
	t.Helper()
	const sequenceOffset, headersFlag = 4, 1 << 31
	file := must(os.OpenFile(oldestBlock(dir, stream), os.O_RDWR, 0))
	length := make([]byte, 4)
	must(file.ReadAt(length, 0))
	second := int64(binary.LittleEndian.Uint32(length) &^ headersFlag)
	must(file.WriteAt([]byte{1}, second+sequenceOffset+int64(*leapByte)))
	check(t, file.Close())
}

func TestARunningBrokerOutlivesADamagedSequenceInOldHistory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	broker := start(t, actors.Config{DataDir: dir})
	u := newUser(t, must(broker.Connect()))
	u.post(noise(32))
	for range 3 {
		check(t, broker.Snapshot(t.Context()))
	}
	// More than a block holds, in the journal and in the stream of the first and the third snapshot.
	for range blockBodies {
		u.post(noise(bodyBytes))
	}
	for range 2 {
		check(t, broker.Snapshot(t.Context()))
	}
	// A restart empties JetStream's cache, and reads no record before the snapshot.
	check(t, broker.Stop())
	// After a start from the state's store, the latest snapshot would be read in the background, amid the damaging.
	check(t, os.RemoveAll(filepath.Join(dir, embedded.StateFolder)))
	broker = start(t, actors.Config{DataDir: dir})
	admin := client.NewAdmin(must(broker.Connect()))
	awaitSnapshotsListed(t, admin)
	damageSequence(t, dir, journalStream)
	damageSnapshotsUntilChecked(t, dir, admin)
	succeed(t, "verify", "--server", broker.URL())
}

// awaitSnapshotsListed waits until a broker that has just started has read its snapshots' manifests.
func awaitSnapshotsListed(t *testing.T, admin *client.Admin) {
	t.Helper()
	load.Eventually(t, func(ctx context.Context) error {
		status, err := admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err == nil && status.Resources.Snapshots == 0 {
			return errors.New("no snapshot is listed")
		}
		return err
	})
}

// damageSnapshotsUntilChecked damages the first stream of snapshots, and waits until a read has mended it. The broker
// trusts a check for a moment, as the system's cache then hides a disk's faults. It does not hide a test's write.
func damageSnapshotsUntilChecked(t *testing.T, dir string, admin *client.Admin) {
	t.Helper()
	const stream = "PARLEY_SNAPSHOTS_A_main"
	path := oldestBlock(dir, stream)
	whole := must(os.ReadFile(path))
	damageSequence(t, dir, stream)
	contents := store.Connect(admin, "main").Contents
	load.Eventually(t, func(ctx context.Context) error {
		// To find that a snapshot is absent, JetStream loads no block.
		if _, err := contents.Part(ctx, "absent-A", 1); !errors.Is(err, persistence.ErrAbsent) {
			return errors.Join(errors.New("the snapshot was not found absent"), err)
		}
		if !bytes.Equal(must(os.ReadFile(path)), whole) {
			return fmt.Errorf("%s is still damaged", path)
		}
		return nil
	})
}

func TestEveryNodeChecksItsBlocksBeforeOneReadsOldHistory(t *testing.T) {
	t.Parallel()
	var peers []string
	for _, host := range nodes.LoopbackHosts(t) {
		peers = append(peers, host.Links)
	}
	var dirs []*embedded.Directory
	config := persistence.Config{Broker: "main", Replicas: len(peers), Logger: quiet}
	for i, links := range peers {
		dir := must(embedded.Lock(t.TempDir()))
		cluster := &embedded.Cluster{Node: fmt.Sprint("n", i+1), Listen: links, Peers: peers}
		server := must(embedded.StartJournalNode(dir, cluster, "main", embedded.NodeMemory{}, quiet))
		t.Cleanup(func() {
			server.Stop()
			check(t, dir.Unlock())
		})
		check(t, server.Relaunch())
		dirs = append(dirs, dir)
		config.JetStream, config.MarkFile = must(server.JetStream()), dir.MarkFile()
	}
	var journal *persistence.Journal
	var writer *persistence.Writer
	ignore := func(persistence.Record) error { return nil }
	load.Eventually(t, func(ctx context.Context) (err error) {
		journal, err = persistence.Open(ctx, config)
		if err == nil {
			writer, err = journal.Lead(ctx, persistence.Cursor{}, ignore)
		}
		return err
	})
	for range blockBodies {
		check(t, writer.Append(t.Context(), [][]byte{noise(bodyBytes)}))
	}
	check(t, writer.Close())
	whole := map[string][]byte{}
	for _, dir := range dirs {
		load.Eventually(t, func(context.Context) error {
			_, err := os.Stat(dir.Path(journalBlocks, "2.blk"))
			return err
		})
		block := oldestBlock(dir.Path(), journalStream)
		whole[block] = must(os.ReadFile(block))
		damageSequence(t, dir.Path(), journalStream)
	}
	must(journal.Read(t.Context(), persistence.Cursor{}, ignore))
	for path, want := range whole {
		if !bytes.Equal(must(os.ReadFile(path)), want) {
			t.Errorf("%s is still damaged", path)
		}
	}
}

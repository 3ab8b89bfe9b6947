package replay_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

func TestAStateBeyondItsMemoryGoesToDiskUntilItIsClosed(t *testing.T) {
	story(t, func(r *rig) {
		const groups = 400
		for i := range groups {
			r.commit("shop", "", `{"op":"post","to":"orders","to_group":"g%d","body_text":"%0900d"}`, i, i)
		}
		r.snapshot()
		middle := replay.AtPosition(r.Position() - groups/2)
		r.turn("orders", `{"op":"set_state","value":1}`)
		want := must(r.history().Diff(t.Context(), middle, replay.At{}, replay.Filter{}))

		hasDisk := true
		room := replay.Room{MemoryBytes: 2 << 20, Dir: t.TempDir(), HasDisk: func() bool { return hasDisk }}
		history := replay.NewIn(room, r.journal.Reader, "main")
		told := false
		ctx := replay.WithProgress(t.Context(), func(done, total uint64) { told = told || done > 0 && done <= total })
		if diff := cmp.Diff(want, must(history.Diff(ctx, middle, replay.At{}, replay.Filter{}))); diff != "" || !told {
			t.Errorf("progress was told: %t; (-in memory +on disk):\n%s", told, diff)
		}
		if folders := must(os.ReadDir(room.Dir)); len(folders) != 1 || len(want.Changes) < groups {
			t.Errorf("after %d changes, the states' folders are %v", len(want.Changes), folders)
		}
		history.Close()
		if folders := must(os.ReadDir(room.Dir)); len(folders) > 0 {
			t.Errorf("a closed history left %v", folders)
		}

		hasDisk = false
		moment := must(history.At(ctx, replay.At{}))
		_, err := moment.Status(ctx, messages.StatusQuery{})
		text := fmt.Sprint(err)
		if !strings.HasSuffix(text, "backup elsewhere") || strings.Count(text, "has failed") != 1 {
			t.Errorf("without disk, the whole state gave %v", err)
		}
		must(moment.Group(ctx, "orders", "g7"))
	})
}

// A snapshot is rare beside a large state, so most of the journal may come after the last.
func TestTheLatestRecordsAreIndexedWhereverTheyAreRead(t *testing.T) {
	t.Parallel()
	const posts, bodyBytes = 40, 512 << 10
	ctx := t.Context()
	dir := t.TempDir()
	backup := filepath.Join(t.TempDir(), "backup")
	start := func() (*actors.Broker, *client.Admin) {
		config := actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
		broker := must(actors.Start(ctx, config))
		return broker, client.NewAdmin(must(broker.Connect()))
	}
	// bytesRead asks about a group near the start.
	bytesRead := func(s *store.Store) int {
		read := &counting{Contents: s.Contents}
		reader := persistence.NewReader(read, "", quiet)
		reader.Tail = s.Reader
		group := must(must(replay.New(reader, "main").At(ctx, replay.At{})).Group(ctx, "orders", "g3"))
		if len(group.Messages) != 1 {
			t.Errorf("the group has %d messages", len(group.Messages))
		}
		check(s.Close())
		return int(read.bytes.Load())
	}

	broker, admin := start()
	catalog := messages.Catalog{Services: map[string]messages.Service{"orders": {}}}
	must(admin.Apply(ctx, messages.Apply{Catalog: catalog}))
	shop := client.New(must(broker.Connect()), "shop")
	noise := make([]byte, bodyBytes)
	for i := range posts {
		_, _ = rand.Read(noise)
		must(shop.Do(ctx, func(ops *client.Ops) {
			ops.Post("orders", client.Bytes("noise", noise), client.ToGroup(fmt.Sprint("g", i)))
		}))
	}
	// A stop writes back all that the store lacks.
	check(broker.Stop())
	broker, admin = start()
	must(store.Connect(admin, "main").Backup(ctx, backup, true))
	read := map[string]int{"a running broker": bytesRead(store.Connect(admin, "main"))}
	check(broker.Stop())
	read["a directory"] = bytesRead(must(store.Open(ctx, dir)))
	read["a backup"] = bytesRead(must(store.Open(ctx, backup)))
	for from, bytes := range read {
		if bytes > posts*bodyBytes/3 {
			t.Errorf("one group took %d bytes from %s, of %d", bytes, from, posts*bodyBytes)
		}
	}

	check(os.RemoveAll(filepath.Join(dir, embedded.StateFolder)))
	if bytes := bytesRead(must(store.Open(ctx, dir))); bytes < posts*bodyBytes {
		t.Errorf("without a store, %d bytes were enough", bytes)
	}
}

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

// killsToHitBoth is the length from which a run goes on until kills have landed in both a snapshot
// and a trim.
const killsToHitBoth = 100

// serveTrimming starts a broker with so little room for history that it is always taking a
// snapshot or trimming.
func serveTrimming(t *testing.T) *process.Server {
	t.Helper()
	return process.Serve(t, "--history-size", "16KiB")
}

func TestKillDuringSnapshotsAndTrims(t *testing.T) {
	t.Parallel()
	server := serveTrimming(t)
	conn := connect(t, server)
	catalog := messages.Catalog{Services: load.Services}
	_, err := client.NewAdmin(conn).Apply(patient(t), messages.Apply{Catalog: catalog})
	must(t, err)
	l := newLoad(t, server)
	l.Orders(customers, workers)
	hit := hits{seen: map[string]bool{}}
	killOften(t, server, l, killing{
		mostCommits: 100,
		aim: func(done int) {
			// The fourth falls where it may.
			switch done % 4 {
			case 0, 2:
				trimUntil(t, conn, messages.StoreQuery{}, startHasMoved)
			case 1:
				trimUntil(t, conn, messages.StoreQuery{Snapshots: true}, snapshotHasBegun)
			}
		},
		whileDown: func() bool {
			hit.inspect(t, server.DataDir())
			return hit.tooFew()
		},
	})
	findings := verify(t, server.DataDir())
	server.Start()
	l.Audit()
	t.Logf("%d kills in a snapshot and %d in a trim; history runs from position %d to %d",
		hit.snapshots, hit.trims, findings.OldestPosition, findings.Position)
	if hit.tooFew() {
		t.Error("the kills missed the snapshots or the trims, so the run shows less than it should")
	}
}

// step tells whether something has happened between two looks at the store.
type step func(before, now *messages.StoreExtent) bool

// trimUntil forces a trim, which also takes snapshots, and returns as soon as the store shows a step of it.
func trimUntil(t *testing.T, conn *nats.Conn, query messages.StoreQuery, reached step) {
	t.Helper()
	ctx := patient(t)
	admin := client.NewAdmin(conn)
	defer admin.Close()
	look := func() *messages.StoreExtent {
		extent, err := admin.Extent(ctx, query)
		must(t, err)
		return extent
	}
	before := look()
	// The kill leaves it unanswered.
	trim := messages.Subjects(messages.DefaultBroker).Admin(messages.VerbTrim)
	must(t, conn.PublishRequest(trim, conn.NewInbox(), nil))
	for now := look(); !reached(before, now); now = look() {
		before = now
	}
}

// startHasMoved is true of a trim that has yet to remove the snapshots behind it.
func startHasMoved(before, now *messages.StoreExtent) bool { return now.First != before.First }

func snapshotHasBegun(before, now *messages.StoreExtent) bool {
	isNew := func(name string) bool { return !slices.Contains(before.Snapshots, name) }
	return slices.ContainsFunc(now.Snapshots, isNew)
}

// hits counts the kills that left a snapshot or a trim half done.
type hits struct {
	snapshots, trims int
	// seen holds what earlier kills left, which may outlast a start or come back after its removal.
	seen map[string]bool
}

func (h *hits) tooFew() bool { return *kills >= killsToHitBoth && (h.snapshots == 0 || h.trims == 0) }

// anyNew reports whether any of the names is new, and remembers them.
func (h *hits) anyNew(names ...string) bool {
	before := len(h.seen)
	for _, name := range names {
		h.seen[name] = true
	}
	return len(h.seen) > before
}

// inspect looks at a copy, so that the next start meets the files as the kill left them.
func (h *hits) inspect(t *testing.T, dataDir string) {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "data")
	must(t, os.CopyFS(copied, os.DirFS(dataDir)))
	s, err := store.Open(patient(t), copied)
	must(t, err)
	defer func() { must(t, s.Close()); must(t, os.RemoveAll(copied)) }()
	whole, unfinished, err := s.Snapshots(patient(t))
	must(t, err)
	extent, err := s.Extent(patient(t))
	must(t, err)
	// One that is older than a whole one was not being written.
	unfinished = slices.DeleteFunc(unfinished, func(name string) bool {
		return len(whole) > 0 && name < whole[len(whole)-1].Name
	})
	if h.anyNew(unfinished...) {
		h.snapshots++
	}
	// A trim removes records, and then the snapshots behind them.
	if len(whole) > 2 && whole[1].Cursor.Sequence < extent.First && h.anyNew(fmt.Sprint("trim to ", extent.First)) {
		h.trims++
	}
}

func verify(t *testing.T, dataDir string) store.Findings {
	t.Helper()
	s, err := store.Open(patient(t), dataDir)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	findings, err := s.Verify(patient(t))
	must(t, err)
	if len(findings.Problems) > 0 || findings.Reached != findings.Position {
		t.Errorf("the store is not clean: %+v", findings)
	}
	return findings
}

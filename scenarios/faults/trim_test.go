package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// killsToHitBoth is how many kills are sure enough to land in both a snapshot and a trim.
const killsToHitBoth = 100

// serveTrimming starts a broker with so little room for history that it is always taking a
// snapshot or trimming.
func serveTrimming(t *testing.T) *process.Server {
	t.Helper()
	return process.Serve(t, "--history-size", "16KiB")
}

// killOften kills the server each time that the load has made some more progress.
func killOften(ctx context.Context, t *testing.T, server *process.Server, progress <-chan struct{}, whileDown func()) {
	t.Helper()
	random := rand.New(rand.NewPCG(*seed, 1))
	for kill := range *kills {
		for range 1 + random.IntN(mostCommitsBetweenKills) {
			await(ctx, t, progress, kill)
		}
		server.Kill()
		whileDown()
		server.Start()
	}
}

func TestKillDuringSnapshotsAndTrims(t *testing.T) {
	t.Parallel()
	server := serveTrimming(t)
	conn := connect(t, server)
	_, err := client.NewAdmin(conn).Apply(patient(t), messages.Apply{Catalog: loadCatalog})
	must(t, err)
	l := &load{shop: client.New(conn, "shop"), orders: client.New(conn, "orders"), customers: map[string]*customer{}, progress: make(chan struct{})}
	for i := range customers {
		name := fmt.Sprint("customer-", i)
		l.customers[name] = &customer{name: name, unhandled: make(chan struct{}, window)}
	}
	var hit hits
	withLoad(t, l, func(ctx context.Context) {
		killOften(ctx, t, server, l.progress, func() { hit.inspect(t, server.DataDir()) })
	})

	server.Kill()
	findings := verify(t, server.DataDir())
	server.Start()
	conn, placed := connect(t, server), 0
	readLedger(t, conn, l.customers)
	for name, c := range l.customers {
		c.counts, placed = readCounts(t, conn, name), placed+c.placed
		if err := c.check(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if left := totals(t, conn); left.Endpoints+left.Messages+left.DeadLetters != 0 {
		t.Errorf("all was read and ended, but the broker holds %+v", left)
	}
	t.Logf("seed %d: %d kills during %d orders, %d in a snapshot and %d in a trim; history runs from position %d to %d",
		*seed, *kills, placed, hit.snapshots, hit.trims, findings.OldestPosition, findings.Position)
	if *kills >= killsToHitBoth && (hit.snapshots == 0 || hit.trims == 0) {
		t.Error("the kills missed the snapshots or the trims, so the run shows less than it should")
	}
}

// withLoad runs the load for as long as during takes, and then lets it finish.
func withLoad(t *testing.T, l *load, during func(context.Context)) {
	t.Helper()
	ctx, stop := context.WithCancelCause(t.Context())
	var placing, working sync.WaitGroup
	defer working.Wait()
	defer placing.Wait()
	defer stop(nil)
	for i := range workers {
		working.Go(func() { stop(l.work(ctx, 1+i%4)) })
	}
	for _, c := range l.customers {
		placing.Go(func() { stopOn(stop, l.place(ctx, c)) })
	}
	during(ctx)
	l.closing.Store(true)
	awaitAll(ctx, t, &placing)
}

func stopOn(stop context.CancelCauseFunc, err error) {
	if err != nil {
		stop(err)
	}
}

func awaitAll(ctx context.Context, t *testing.T, running *sync.WaitGroup) {
	t.Helper()
	finished := make(chan struct{})
	go func() { running.Wait(); close(finished) }()
	await(ctx, t, finished, *kills)
}

// hits counts the kills that left a snapshot or a trim half done.
type hits struct{ snapshots, trims int }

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
	if len(unfinished) > 0 {
		h.snapshots++
	}
	// A trim removes records, and then the snapshots behind them.
	if len(whole) > 2 && whole[1].Cursor.Sequence < extent.First {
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

package storage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

// What a broker logs when it has its state.
const fromStore, fromJournal = "state loaded from its store", "state rebuilt"

const dropped = "dropping the state's store"

// site is a broker whose cache holds a few rows, so that most of its state is in its store.
type site struct {
	*actors.Broker
	user
	dir, logPath string
}

func startSite(t *testing.T, dir string) site {
	t.Helper()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	config := actors.Config{
		DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(log, nil)), MinFreeBytes: 1,
		Clock: actors.NewManualClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
	}
	config.RowCacheBytes = 32 << 10
	s := site{Broker: must(actors.Start(t.Context(), config)), dir: dir, logPath: log.Name()}
	t.Cleanup(func() {
		check(t, s.Stop())
		check(t, log.Close())
		if t.Failed() {
			t.Log(s.log())
		}
	})
	s.user = newUser(t, must(s.Connect()))
	return s
}

func (s site) log() string { return string(must(os.ReadFile(s.logPath))) }

func (s site) wantLogged(text string) {
	s.t.Helper()
	awaitLogged(s.t, s.log, text)
}

func awaitLogged(t *testing.T, log func() string, text string) {
	t.Helper()
	load.Eventually(t, func(context.Context) error {
		if !strings.Contains(log(), text) {
			return fmt.Errorf("%q is not logged", text)
		}
		return nil
	})
}

// stop returns the fingerprint of the state.
func (s site) stop() string {
	s.t.Helper()
	fingerprint := must(s.Fingerprint(s.t.Context()))
	check(s.t, s.Stop())
	return fingerprint
}

// wantStart starts a broker, and checks where it takes its state from, and what that is.
func wantStart(t *testing.T, dir, source, fingerprint string) site {
	t.Helper()
	s := startSite(t, dir)
	s.wantLogged(source)
	if got := must(s.Fingerprint(t.Context())); got != fingerprint {
		t.Fatalf("the state is %s; want %s", got, fingerprint)
	}
	check(t, s.Verify(t.Context()))
	return s
}

// backlog is how many messages postBacklog adds.
const backlog = 100

func (u user) postBacklog(bodyBytes int) {
	u.t.Helper()
	const perCommit = 20
	for range backlog / perCommit {
		_, err := u.Do(u.t.Context(), func(ops *client.Ops) {
			for range perCommit {
				ops.Post(u.service, client.Bytes("", noise(bodyBytes)))
			}
		})
		check(u.t, err)
	}
}

// drain consumes all messages, through any change of term, and returns how many distinct ones there were.
// It calls meanwhile before each.
func (u user) drain(meanwhile func()) int {
	u.t.Helper()
	seen := map[string]bool{}
	for u.status().Messages > 0 {
		meanwhile()
		load.Eventually(u.t, func(context.Context) error {
			// A try that ran out of time would leave its lock, which never lapses on a manual clock.
			ctx := u.t.Context()
			deliveries, err := u.Receive(ctx, messages.Receive{})
			for _, delivery := range deliveries {
				for _, message := range delivery.Messages {
					seen[fmt.Sprint(message.ID)] = true
				}
				_, err = u.Commit(ctx, messages.Commit{Tx: delivery.Tx})
			}
			return err
		})
	}
	return len(seen)
}

func replaceFolder(t *testing.T, path, with string) {
	t.Helper()
	check(t, os.RemoveAll(path))
	check(t, os.CopyFS(path, os.DirFS(with)))
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "copy")
	replaceFolder(t, copied, dir)
	return copied
}

// flipBytes damages each file that matches, at the place that a function finds in it, if any.
func flipBytes(t *testing.T, pattern string, place func(content []byte) int) {
	t.Helper()
	for _, path := range must(filepath.Glob(pattern)) {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if os.IsNotExist(err) {
			continue // A running broker has compacted it.
		}
		check(t, err)
		content := must(io.ReadAll(file))
		if at := place(content); at >= 0 {
			must(file.WriteAt([]byte{^content[at]}, int64(at)))
		}
		check(t, file.Close())
	}
}

func firstByte([]byte) int        { return 0 }
func lastByte(content []byte) int { return len(content) - 1 }

func byteOf(body []byte) func([]byte) int {
	return func(content []byte) int { return bytes.Index(content, body) }
}

// damager returns what damages a body in a running broker's store, until the broker has noticed. Once
// would not do, since a compaction may be making a good copy.
func damager(t *testing.T, dir string, log func() string, body []byte) func() {
	return func() {
		if !strings.Contains(log(), dropped) {
			flipBytes(t, filepath.Join(dir, "state", "*.sst"), byteOf(body))
		}
	}
}

func TestAStoreThatIsNotTheLatestCostsARebuildAndNothingElse(t *testing.T) {
	t.Parallel()
	s := startSite(t, t.TempDir())
	s.postBacklog(1000)
	olderState := s.stop()
	older := copyOf(t, s.dir)
	s = wantStart(t, s.dir, fromStore, olderState)
	s.consume()
	check(t, s.Snapshot(t.Context()))
	s.postBacklog(1000)
	state := s.stop()
	other := startSite(t, t.TempDir())
	other.postBacklog(1000)
	other.stop()

	put := func(from string) func(*testing.T, string) {
		return func(t *testing.T, dir string) { replaceFolder(t, dir, filepath.Join(from, "state")) }
	}
	flip := func(files string, place func([]byte) int) func(*testing.T, string) {
		return func(t *testing.T, dir string) { flipBytes(t, filepath.Join(dir, files), place) }
	}
	for name, c := range map[string]struct {
		harm   func(t *testing.T, stateDir string)
		source string
	}{
		"untouched":        {func(*testing.T, string) {}, fromStore},
		"older":            {put(older), fromStore},
		"foreign":          {put(other.dir), fromJournal},
		"deleted":          {func(t *testing.T, dir string) { check(t, os.RemoveAll(dir)) }, fromJournal},
		"flipped tables":   {flip("*.sst", lastByte), fromJournal},
		"flipped manifest": {flip("MANIFEST-*", firstByte), fromJournal},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := copyOf(t, s.dir)
			c.harm(t, filepath.Join(dir, "state"))
			check(t, wantStart(t, dir, c.source, state).Stop())
			wantStart(t, dir, fromStore, state)
		})
	}
	t.Run("ahead of the journal", func(t *testing.T) {
		t.Parallel()
		dir := copyOf(t, older)
		put(s.dir)(t, filepath.Join(dir, "state"))
		wantStart(t, dir, fromJournal, olderState)
	})
}

func TestDamageMetLaterEndsOneTermOfASingleNode(t *testing.T) {
	t.Parallel()
	s := startSite(t, t.TempDir())
	body := noise(32)
	s.postBacklog(3000)
	s.post(body)
	s.stop()
	s = startSite(t, s.dir)
	s.wantLogged(fromStore)
	if got := s.drain(damager(t, s.dir, s.log, body)); got != backlog+1 {
		t.Errorf("%d of %d messages came", got, backlog+1)
	}
	s.wantLogged(dropped)
	s.wantLogged(fromJournal)
	check(t, s.Verify(t.Context()))
}

func TestDamagedHistoryIsMendedWhileTheStoreHasTheState(t *testing.T) {
	t.Parallel()
	s := startSite(t, t.TempDir())
	s.postBacklog(1000)
	check(t, s.Snapshot(t.Context()))
	afterSnapshot := noise(32)
	s.post(afterSnapshot)
	s.postBacklog(1000)
	state := s.stop()
	for stream, damage := range map[string]func(content []byte) int{
		"PARLEY_SNAPSHOTS_A_main": func(content []byte) int { return len(content) / 2 },
		"PARLEY_JOURNAL_main":     byteOf(afterSnapshot),
	} {
		t.Run(stream, func(t *testing.T) {
			t.Parallel()
			dir := copyOf(t, s.dir)
			block := oldestBlock(dir, stream)
			flipBytes(t, block, damage)
			mending := startSite(t, dir)
			mending.wantLogged(fromStore)
			mending.wantLogged("history is damaged")
			load.Eventually(t, func(ctx context.Context) error {
				snapshots, _, err := mending.Journal().Snapshots(ctx)
				count := len(snapshots)
				if err != nil || count < 2 || snapshots[count-2].Cursor != snapshots[count-1].Cursor {
					return fmt.Errorf("the snapshots are %v (%w)", snapshots, err)
				}
				return nil
			})
			mending.stop()
			check(t, os.RemoveAll(filepath.Join(dir, "state")))
			if got := startSite(t, dir).stop(); got != state {
				t.Errorf("the state is %s; want %s", got, state)
			}
		})
	}
}

func TestTheIndexOfHistoryOutlastsStartsFromTheStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for range 3 {
		s := startSite(t, dir)
		s.postBacklog(8000)
		s.stop()
	}
	s := startSite(t, dir)
	s.wantLogged(fromStore)
	var covered uint64
	for range 2 {
		s.postBacklog(8000)
		check(t, s.Snapshot(t.Context()))
		snapshots, _, err := s.Journal().Snapshots(t.Context())
		check(t, err)
		latest := snapshots[len(snapshots)-1]
		check(t, s.Journal().ReadSnapshot(t.Context(), latest, persistence.Index, func(entries [][]byte) error {
			for _, entry := range entries {
				var stretch events.Stretch
				check(t, stretch.UnmarshalVT(entry))
				if stretch.AfterSequence != covered {
					t.Fatalf("a stretch starts after record %d; want %d", stretch.AfterSequence, covered)
				}
				covered = stretch.LastSequence
			}
			return nil
		}))
		if covered != latest.Cursor.Sequence {
			t.Fatalf("the index ends at record %d; want %d", covered, latest.Cursor.Sequence)
		}
	}
}

func TestAStoreWithoutDiskLosesNothingAndGoesOnWhenThereIsRoom(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// Only the store is on the small disk, so the journal goes on and the failure is not foreseen.
	disk := filepath.Join(dir, "state")
	check(t, os.Mkdir(disk, 0o700))
	tools.MountDisk(t, disk, 8)
	first := startSite(t, filepath.Join(t.TempDir(), "data"))
	first.postBacklog(1000)
	first.stop()
	check(t, os.CopyFS(dir, os.DirFS(first.dir)))
	s := startSite(t, dir)
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	s.post(noise(100 << 10))
	s.wantLogged("the disk is full")
	check(t, os.Remove(ballast))
	if got := s.drain(func() {}); got != backlog+1 {
		t.Errorf("%d of %d messages came", got, backlog+1)
	}
	if strings.Contains(s.log(), fromJournal) {
		t.Error("a full disk cost a rebuild")
	}
}

func TestDeletedDataLeavesTheStoreOnceHistoryHasPassedIt(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now())
	config := actors.Config{DataDir: t.TempDir(), Clock: clock, History: time.Hour}
	config.RowCacheBytes = 1
	broker := start(t, config)
	u := newUser(t, must(broker.Connect()))
	secret := noise(32)
	u.post(secret)
	awaitIn(t, secret, config.DataDir, "/state/")
	u.consume()
	for range 2 {
		check(t, broker.Snapshot(t.Context()))
	}
	clock.Advance(time.Hour)
	check(t, broker.Snapshot(t.Context()))
	awaitGone(t, secret, config.DataDir)
}

var leastMemory = []string{"--max-memory", "32MiB"}

func TestNodesStartFromTheirOwnStoresAlsoAfterAKill(t *testing.T) {
	t.Parallel()
	cluster := nodes.Start(t, process.Binary(t), nodes.LoopbackHosts(t), leastMemory...)
	u := newUser(t, cluster.Connect())
	body := noise(32)
	u.postBacklog(10 << 10)
	// It fills blocks of its own, which no read of another row brings into the store's cache.
	u.post(slices.Concat(noise(32<<10), body, noise(32<<10)))
	u.postBacklog(40 << 10)
	roles := cluster.Whole()
	standby := cluster.Others(roles.Leader, roles.StreamLeader)[0]
	// A write-back has ended when its temporary files are gone.
	load.Eventually(t, func(context.Context) error {
		tables := filesHolding(t, filepath.Join(standby.DataDir(), "state"), body)
		unfinished, _ := filepath.Glob(filepath.Join(standby.DataDir(), "state", "*.dbtmp"))
		if len(tables) == 0 || len(unfinished) > 0 {
			return fmt.Errorf("the standby has the files %q and %q", tables, unfinished)
		}
		return nil
	})
	standby.Kill()
	standby.Start()
	awaitLogged(t, standby.Log, fromStore)
	cluster.Whole()
	// It takes the lead on a store that turns out to be damaged.
	load.Eventually(t, func(ctx context.Context) error {
		_, err := u.admin.Handover(ctx, messages.Handover{To: standby.Name})
		return err
	})
	if got := u.drain(damager(t, standby.DataDir(), standby.Log, body)); got != 2*backlog+1 {
		t.Errorf("%d of %d messages came", got, 2*backlog+1)
	}
	awaitLogged(t, standby.Log, dropped)
	succeed(t, "verify", "--server", standby.ClientURL())
}

func TestAStateBeyondTheCachesIsVerifiedAndRestoredOnDisk(t *testing.T) {
	temporary := t.TempDir()
	dir := stoppedBroker(t, t.TempDir(), 24<<20)
	restored := filepath.Join(t.TempDir(), "restored")
	t.Setenv("TMPDIR", temporary)
	s := must(store.Open(t.Context(), dir))
	defer func() { check(t, s.Close()) }()
	var done, total uint64
	s.Progress = func(doneNow, totalNow uint64) { done, total = doneNow, totalNow }
	before := must(os.Stat(temporary)).ModTime()
	found := must(s.Verify(t.Context()))
	if len(found.Problems) > 0 || done < total*9/10 || total == 0 {
		t.Errorf("verify found %+v, with progress %d of %d", found, done, total)
	}
	if must(os.Stat(temporary)).ModTime().Equal(before) {
		t.Error("no scratch store was made")
	}
	must(s.Restore(t.Context(), restored))
	wantEmpty(t, temporary)
	if _, err := os.Stat(filepath.Join(restored, "scratch")); err == nil {
		t.Error("the restore left its scratch store")
	}
}

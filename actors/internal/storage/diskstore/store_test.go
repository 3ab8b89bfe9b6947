package diskstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/internal/core/table"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, 64<<20)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func rowKey(table byte, id int) []byte {
	return binary.BigEndian.AppendUint64([]byte{table}, uint64(id))
}

// run returns rows of one table with random values, or for a size of 0 their deletions.
func run(table byte, from, to, size int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		random := rand.NewChaCha8([32]byte{table})
		var value []byte
		if size > 0 {
			value = make([]byte, size)
		}
		for id := from; id < to; id++ {
			_, _ = random.Read(value)
			if !yield(rowKey(table, id), value) {
				return
			}
		}
	}
}

func contents(r table.Reader) (map[string]string, error) {
	rows := map[string]string{}
	err := r.Scan(nil, []byte{0xff, 0xff}, func(key, value []byte) bool {
		rows[string(key)] = string(value)
		return true
	})
	return rows, err
}

func expectSame(t *testing.T, got, want table.Reader) {
	t.Helper()
	gotRows, err := contents(got)
	check(t, err)
	wantRows, err := contents(want)
	check(t, err)
	if !maps.Equal(gotRows, wantRows) {
		t.Fatal(cmp.Diff(wantRows, gotRows))
	}
	for id := range 300 {
		value, err := got.Get(rowKey(1, id))
		check(t, err)
		if string(value) != wantRows[string(rowKey(1, id))] {
			t.Fatalf("row %d is %q", id, value)
		}
	}
}

func TestBehavesAsTheMemoryStoreAlsoAfterReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s := open(t, dir)
	model := table.NewMemory()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		changes := map[string][]byte{}
		for range 600 {
			kind := []byte{0, 1, 2, table.Reserved}[random.IntN(4)]
			var value []byte
			if random.IntN(3) > 0 {
				// Table 1 is large enough for files of its own.
				value = bytes.Repeat([]byte{byte(round)}, 1+random.IntN(10+int(kind&1)*8000))
			}
			changes[string(rowKey(kind, random.IntN(300)))] = value
		}
		sorted := func(yield func(key, value []byte) bool) {
			for _, key := range slices.Sorted(maps.Keys(changes)) {
				if !yield([]byte(key), changes[key]) {
					return
				}
			}
		}
		before := s.Snapshot()
		modelBefore := model.Snapshot()
		check(t, s.Write(sorted))
		check(t, model.Write(sorted))
		expectSame(t, before, modelBefore)
		check(t, before.Close())
		if round%4 == 3 {
			check(t, s.Close())
			s = open(t, dir)
		}
		expectSame(t, s, model)
	}
}

func TestUseAfterCloseIsAnError(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state"))
	check(t, s.Write(run(1, 0, 10, 10)))
	taken := s.Snapshot()
	check(t, s.Close())
	_, getErr := s.Get(rowKey(1, 0))
	_, scanErr := contents(s)
	_, snapshotErr := contents(taken)
	_, lateErr := contents(s.Snapshot())
	for _, err := range []error{getErr, scanErr, snapshotErr, lateErr, s.Write(run(1, 0, 1, 1))} {
		if !errors.Is(err, table.ErrStore) {
			t.Errorf("got %v", err)
		}
	}
	check(t, taken.Close())
}

func TestScratchIsMadeByItsFirstWriteAndRemovedByClose(t *testing.T) {
	parent := t.TempDir()
	s := NewScratch(parent, 0)
	expectFolders := func(want int) {
		t.Helper()
		found, err := os.ReadDir(parent)
		if err != nil || len(found) != want {
			t.Fatalf("found %v, %v", found, err)
		}
	}
	expectSame(t, s, table.NewMemory())
	expectFolders(0)
	check(t, s.Write(run(1, 0, 10, 10)))
	expectFolders(1)
	check(t, s.Close())
	expectFolders(0)
}

func TestSpaceOfDeletedRowsComesBackWhenQuiet(t *testing.T) {
	t.Parallel()
	s := open(t, filepath.Join(t.TempDir(), "state"))
	check(t, s.Write(run(1, 0, 5000, 4000)))
	check(t, s.Write(run(1, 0, 4900, 0)))
	deadline := time.Now().Add(time.Minute)
	for s.Figures().DiskBytes > 2<<20 {
		if time.Now().After(deadline) {
			t.Fatalf("100 rows of 4 kB take %+v", s.Figures())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

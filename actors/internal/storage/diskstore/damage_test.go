package diskstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/parley/parley/actors/internal/core/table"
)

func filesOf(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if !errors.Is(err, os.ErrNotExist) {
			check(t, err)
			files[entry.Name()] = content
		}
	}
	return files
}

func TestAFlippedByteGivesAnErrorOrAWholeEarlierState(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "state")
	s := open(t, dir)
	states := []map[string]string{{}}
	for size := 50; size < 53; size++ {
		check(t, s.Write(run(byte(size%2), 0, 200, size)))
		rows, err := contents(s)
		check(t, err)
		states = append(states, rows)
	}
	check(t, s.Close())
	failures := 0
	for name, content := range filesOf(t, dir) {
		for at := len(content) - 1; at >= 0; at -= 1 + (len(content)-at)*2 {
			flipped := bytes.Clone(content)
			flipped[at] ^= 0x10
			copied := filepath.Join(t.TempDir(), "state")
			check(t, os.CopyFS(copied, os.DirFS(dir)))
			check(t, os.WriteFile(filepath.Join(copied, name), flipped, 0o600))
			rows, err := readAll(copied)
			known := false
			for _, state := range states {
				known = known || err == nil && maps.Equal(rows, state)
			}
			if errors.Is(err, table.ErrStore) {
				failures++
			} else if !known {
				t.Errorf("byte %d of %s gave %d rows and %v", at, name, len(rows), err)
			}
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}

func readAll(dir string) (map[string]string, error) {
	s, err := Open(dir, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Close() }()
	return contents(s)
}

func TestPurgeLeavesNothingOfDeletedRowsInAnyFile(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "state")
	s := open(t, dir)
	model := table.NewMemory()
	write := func(key string, value []byte) {
		t.Helper()
		change := func(yield func(key, value []byte) bool) { yield([]byte(key), value) }
		check(t, errors.Join(s.Write(change), model.Write(change)))
	}
	check(t, errors.Join(s.Write(run(1, 0, 300, 2000)), model.Write(run(1, 0, 300, 2000))))
	for i := range 3 {
		write(fmt.Sprintf("\x01key%d", i), []byte("SECRET value"))
		write(fmt.Sprintf("\x02SECRET key %d", i), []byte("value"))
	}
	// A deletion that overlaps nothing goes straight to the lowest level.
	write("\x03SECRET key", nil)
	// What a snapshot shows outlasts a compaction.
	taken := s.Snapshot()
	for i := range 3 {
		write(fmt.Sprintf("\x01key%d", i), []byte("another value"))
		write(fmt.Sprintf("\x02SECRET key %d", i), nil)
	}
	check(t, s.compact(t.Context()))
	check(t, taken.Close())
	check(t, s.Purge(t.Context()))
	for name, content := range filesOf(t, dir) {
		if bytes.Contains(content, []byte("SECRET")) {
			t.Errorf("%s still holds it", name)
		}
		info, err := os.Stat(filepath.Join(dir, name))
		if err == nil && runtime.GOOS != "windows" && info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	expectSame(t, s, model)
	check(t, s.Close())
	expectSame(t, open(t, dir), model)
}

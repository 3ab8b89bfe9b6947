package embedded

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// While a stream's index is intact, JetStream believes the sequence in each stored message without
// its checksum, and fills any gap in memory. One flipped byte there takes all the machine has.
// Without the index it checks every message first, and cuts the block at the bad one.

// startBlocks are the newest of each stream, among which are those that a start reads.
const startBlocks = 16

// GuardJournal makes it safe to read all of the journal's folder. A start does the same for its
// newest blocks only, so that it takes no longer with a long history.
func GuardJournal(dir *Directory) error { return guardBlocks(dir.Path(JournalFolder), math.MaxInt) }

func guardBlocks(store string, newest int) error {
	err := filepath.WalkDir(store, func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != "msgs" {
			return err
		}
		files, err := os.ReadDir(folder)
		files = slices.DeleteFunc(files, func(file fs.DirEntry) bool { return !strings.HasSuffix(file.Name(), ".blk") })
		// The names are numbers.
		slices.SortStableFunc(files, func(a, b fs.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
		for _, file := range files[max(0, len(files)-newest):] {
			if block, err := os.ReadFile(filepath.Join(folder, file.Name())); err != nil {
				return err
			} else if leaps(block) {
				return os.RemoveAll(filepath.Join(folder, "index.db"))
			}
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("check the store's files: %w", err)
	}
	return nil
}

// leaps reports whether a block's sequences skip further than any removal explains.
func leaps(block []byte) bool {
	const (
		headerBytes, hasHeaders = 22, 1 << 31
		erased, tombstone       = 1 << 63, 1 << 62
		mostSkipped             = 1 << 23
	)
	for last := uint64(0); len(block) >= headerBytes; {
		length, sequence := binary.LittleEndian.Uint32(block)&^hasHeaders, binary.LittleEndian.Uint64(block[4:])&^erased
		if length < headerBytes || int64(length) > int64(len(block)) {
			return false // JetStream notices this by itself.
		}
		if sequence&tombstone == 0 {
			if last != 0 && sequence > last+mostSkipped {
				return true
			}
			last = max(last, sequence)
		}
		block = block[length:]
	}
	return false
}

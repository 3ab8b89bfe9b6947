package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// While a stream's index is intact, JetStream believes the sequence in each stored message without
// its checksum, and fills any gap in memory. One flipped byte there takes all the machine has.
// Without the index it checks every message first, and cuts the block at the bad one.

// startBlocks are the newest of each stream, which JetStream may load by itself as it starts.
// The rest are left to a [guard], so that a start takes no longer with a long history.
const startBlocks = 16

// guardBlocks drops the index of each stream that has a gap. The server must not be running.
func guardBlocks(store string, newest int) error {
	err := eachBlocksFolder(store, func(folder string) error {
		blocks, err := listBlocks(folder)
		for _, b := range blocks[max(0, len(blocks)-newest):] {
			found, err := b.hasGap()
			if err != nil {
				return err
			}
			if found {
				return os.RemoveAll(filepath.Join(folder, "index.db"))
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("check the store's files: %w", err)
	}
	return nil
}

// gap is found at a message whose sequence skips further than any removal explains.
type gap struct {
	slot
	expected uint64
}

func findGaps(file *os.File) (gaps []gap, err error) {
	const mostSkipped = 1 << 23
	var last uint64
	err = eachSlot(file, func(next slot) bool {
		if last != 0 && next.sequence > last+mostSkipped {
			last++
			gaps = append(gaps, gap{next, last})
		} else {
			last = max(last, next.sequence)
		}
		return true
	})
	return gaps, err
}

func (b block) hasGap() (bool, error) {
	file, err := os.Open(b.path())
	if err != nil {
		return false, err
	}
	gaps, err := findGaps(file)
	return len(gaps) > 0, errors.Join(err, file.Close())
}

// mendGaps gives the damaged message at each gap the sequence that its place calls for, which is safe while the
// server runs. If that was all the damage, the message is whole again. Otherwise its checksum still
// fails, and JetStream treats it as any bad message.
func (b block) mendGaps() (mended int, err error) {
	file, err := os.OpenFile(b.path(), os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	gaps, err := findGaps(file)
	if err != nil || len(gaps) == 0 {
		return 0, err
	}
	for _, found := range gaps {
		stored := make(message, found.length)
		if _, err := file.ReadAt(stored, found.offset); err != nil {
			return mended, err
		}
		// JetStream wrote this gap itself, so the sequences that were expected after it are wrong.
		if stored.isIntact(b.newHash()) {
			break
		}
		stored.setSequence(found.expected, found.erased)
		if _, err := file.WriteAt(stored[:subjectOffset], found.offset); err != nil {
			return mended, err
		}
		mended++
	}
	return mended, file.Sync()
}

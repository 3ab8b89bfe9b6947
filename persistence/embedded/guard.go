package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/parley/parley/persistence"
)

// checkLifetime is how long a block that has not been written to counts as checked. For so long,
// JetStream reads it from the system's cache, which the check has filled.
const checkLifetime = 10 * time.Second

// wholeCheckShare bounds the time, one part in so many, that checks of a whole stream take.
const wholeCheckShare = 20

// guard mends the gaps in a running server's blocks before JetStream loads them.
type guard struct {
	log *slog.Logger

	mutex sync.Mutex
	// starts holds, by folder, the sequence with which each block began when it was first seen.
	starts  map[string]map[block]uint64
	checked map[block]checkedFile
	// trustedUntil holds, by stream, for how long all its blocks count as checked.
	trustedUntil map[string]time.Time
}

type checkedFile struct {
	file os.FileInfo
	at   time.Time
}

func newGuard(log *slog.Logger) *guard {
	return &guard{
		log: log, starts: map[string]map[block]uint64{}, checked: map[block]checkedFile{},
		trustedUntil: map[string]time.Time{},
	}
}

func (g *guard) isTrusted(stream string) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return time.Now().Before(g.trustedUntil[stream])
}

func (g *guard) trust(stream string, span time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.trustedUntil[stream] = time.Now().Add(span)
}

func (g *guard) forget() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	clear(g.starts)
	clear(g.checked)
	clear(g.trustedUntil)
}

// checkSpan checks the blocks that reading a span may load. It returns the span widened to whole
// blocks, and whether all of it lies in the newest.
func (g *guard) checkSpan(folder string, span persistence.Span) (whole persistence.Span, newest bool, err error) {
	blocks, starts, err := g.list(folder)
	if err != nil || len(blocks) == 0 {
		return span, false, err
	}
	from := 0
	for i, b := range blocks {
		if starts[b] != 0 && starts[b] <= span.First {
			from = i
		}
	}
	whole.First = min(span.First, starts[blocks[from]])
	var bytesAhead int64
	for i, b := range blocks[from:] {
		pastLast := span.Last != 0 && starts[b] > span.Last
		pastBytes := span.Bytes != 0 && bytesAhead > int64(span.Bytes)
		if i > 0 && starts[b] != 0 && (pastLast || pastBytes) {
			whole.Last = starts[b] - 1
			break
		}
		size, err := g.checkBlock(b)
		if err != nil {
			return span, false, err
		}
		if i > 0 {
			bytesAhead += size
		}
	}
	return whole, from == len(blocks)-1 && starts[blocks[from]] <= span.First, nil
}

// list returns a folder's blocks, and their first sequences. One without messages has 0.
func (g *guard) list(folder string) ([]block, map[block]uint64, error) {
	blocks, err := listBlocks(folder)
	if err != nil {
		return nil, nil, err
	}
	known := g.lastListed(folder)
	starts := make(map[block]uint64, len(blocks))
	for _, b := range blocks {
		starts[b] = known[b]
		if starts[b] != 0 {
			continue
		}
		starts[b], err = b.firstSequence()
		if ignoreAbsence(err) != nil {
			return nil, nil, err
		}
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.starts[folder] = starts
	maps.DeleteFunc(g.checked, func(_ block, last checkedFile) bool { return time.Since(last.at) > checkLifetime })
	return blocks, starts, nil
}

// lastListed returns the first sequences that [guard.list] last gave, which may be out of date.
func (g *guard) lastListed(folder string) map[block]uint64 {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.starts[folder]
}

func (b block) firstSequence() (sequence uint64, err error) {
	file, err := os.Open(b.path())
	if err != nil {
		return 0, err
	}
	err = eachSlot(file, func(first slot) bool {
		sequence = first.sequence
		return false
	})
	return sequence, errors.Join(err, file.Close())
}

// checkBlock passes over a block that a trim has just removed.
func (g *guard) checkBlock(b block) (size int64, err error) {
	info, err := os.Stat(b.path())
	if err != nil {
		return 0, ignoreAbsence(err)
	}
	g.mutex.Lock()
	last, known := g.checked[b]
	g.mutex.Unlock()
	if known && last.file.Size() == info.Size() && last.file.ModTime().Equal(info.ModTime()) {
		return info.Size(), nil
	}
	mended, err := b.mendGaps()
	if ignoreAbsence(err) != nil {
		return 0, fmt.Errorf("check the store's files: %w", err)
	}
	if mended > 0 {
		g.log.Error("a stored sequence was damaged, and has been set right; check the disk, and run parley verify",
			"file", b.path(), "messages", mended)
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.checked[b] = checkedFile{info, time.Now()}
	return info.Size(), nil
}

// checkStore checks every block, until stopped says otherwise.
func (g *guard) checkStore(store string, stopped func() error) error {
	return eachBlocksFolder(store, func(folder string) error {
		blocks, _, err := g.list(folder)
		for _, b := range blocks {
			if err == nil {
				_, err = g.checkBlock(b)
			}
			err = cmp.Or(err, stopped())
		}
		return err
	})
}

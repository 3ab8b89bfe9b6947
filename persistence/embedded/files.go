package embedded

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

// journalAccount has the journal's streams.
const journalAccount = server.DEFAULT_GLOBAL_ACCOUNT

// journalFiles is [persistence.Files] for the journal's server.
type journalFiles struct {
	server *Server
	guard  *guard
	eraser *eraser
	// erasing is false for a server that only reads or is being filled.
	erasing bool
	// peers is nil unless the server is a node of a cluster.
	peers *peerGuards

	mutex sync.Mutex
	// newest holds the last block of each stream as it was when its name was synced.
	newest map[string]blockPaths
}

// blockPaths are those of a block, and of the one that will follow it.
type blockPaths struct{ own, next string }

func newJournalFiles(s *Server) *journalFiles {
	return &journalFiles{server: s, guard: newGuard(s.log), eraser: newEraser(s), newest: map[string]blockPaths{}}
}

// recover clears up after a crash, before JetStream opens the files. They may have changed since an
// earlier launch.
func (f *journalFiles) recover() error {
	f.guard.forget()
	f.eraser.mutex.Lock()
	defer f.eraser.mutex.Unlock()
	clear(f.eraser.erased)
	clear(f.eraser.pending)
	return errors.Join(finishErasure(f.server.store()), removeTempFiles(f.server.store()))
}

// finish erases what was trimmed just before a stop.
func (f *journalFiles) finish() {
	if f.erasing {
		_ = f.eraser.eraseTrimmed(context.Background()) // The next start does what is left, and reports.
	}
}

// localStreams is a JetStream whose files are within reach.
type localStreams struct {
	jetstream.JetStream
	*journalFiles
}

func (s *Server) streamBlocks(stream string) string {
	return filepath.Join(s.store(), server.JetStreamStoreDir, journalAccount, "streams", stream, blocksFolder)
}

func (f *journalFiles) CheckBlocks(ctx context.Context, stream string, span persistence.Span) error {
	if span != (persistence.Span{}) {
		return f.checkBlocks(ctx, stream, span)
	}
	// Each part of a snapshot asks for all blocks, which would take quadratic time.
	if f.guard.isTrusted(stream) {
		return nil
	}
	began := time.Now()
	err := f.checkBlocks(ctx, stream, span)
	if err == nil {
		f.guard.trust(stream, min(checkLifetime, wholeCheckShare*time.Since(began)))
	}
	return err
}

func (f *journalFiles) checkBlocks(ctx context.Context, stream string, span persistence.Span) error {
	whole, newest, err := f.guard.checkSpan(f.server.streamBlocks(stream), span)
	// A takeover reads the newest block, and must not wait for the node that has failed. That block
	// has just been written on every node.
	if err == nil && f.peers != nil && !newest {
		f.peers.ask(ctx, checkRequest{stream, whole})
	}
	return err
}

func (f *journalFiles) NextBlock(stream string, sequence uint64) (first uint64, found bool, err error) {
	blocks, starts, err := f.guard.list(f.server.streamBlocks(stream))
	for _, b := range blocks {
		if starts[b] > sequence {
			return starts[b], true, nil
		}
	}
	return 0, false, err
}

// SyncNames is on the path of every commit, so it only looks for a new block unless there is one.
func (f *journalFiles) SyncNames(stream string) error {
	// There a commit rests on the Raft logs of any two nodes, each of which syncs its own folders.
	if f.peers != nil {
		return nil
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	last, known := f.newest[stream]
	if known && exists(last.own) && !exists(last.next) {
		return nil
	}
	folder := f.server.streamBlocks(stream)
	blocks, err := listBlocks(folder)
	if err != nil || len(blocks) == 0 {
		return err
	}
	// A purge of the whole stream replaces the folder of blocks.
	top := filepath.Dir(folder)
	if !known {
		top = filepath.Dir(f.server.store())
	}
	// A purge may be between its two renames, and then the next call syncs.
	if err := syncUpTo(folder, top); err != nil {
		return ignoreAbsence(err)
	}
	newest := blocks[len(blocks)-1]
	f.newest[stream] = blockPaths{newest.path(), block{folder, newest.number + 1}.path()}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

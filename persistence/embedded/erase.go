package embedded

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

// purgedFolder is where JetStream moves the blocks of a whole purge, until it has removed them.
const purgedFolder = "__msgs__"

// eraser takes what has been trimmed out of this node's files. A purge removes whole blocks, and
// leaves the rest in the block where the stream now starts, and on a cluster in the Raft log.
type eraser struct {
	server *Server

	mutex sync.Mutex
	// erased holds, for each stream, the sequence before which no file has any of its content.
	erased map[string]uint64
	// pending holds the trims that a Raft log has yet to move past.
	pending map[string]pendingTrim
}

func newEraser(s *Server) *eraser {
	return &eraser{server: s, erased: map[string]uint64{}, pending: map[string]pendingTrim{}}
}

type pendingTrim struct {
	// first is where the stream started, and logEnd where its Raft log ended at that time.
	first, logEnd uint64
}

// Erase returns when no file of this server, which must be the journal's, holds anything that had been
// trimmed before the call. On a cluster it waits for its replicas to catch up with that. The server
// also erases by itself, every second.
func (s *Server) Erase(ctx context.Context) error {
	const pause = 20 * time.Millisecond
	var starts map[string]uint64
	for ; ctx.Err() == nil; time.Sleep(pause) {
		if starts == nil {
			starts = s.streamStarts(ctx)
		}
		if err := s.files.eraser.eraseTrimmed(ctx); err != nil {
			return err
		}
		if starts != nil && s.files.eraser.hasErased(starts) {
			return nil
		}
	}
	return ctx.Err()
}

// streamStarts returns the first sequence of each stream, as its leading replica has it. It returns
// nil while that cannot be told.
func (s *Server) streamStarts(ctx context.Context) map[string]uint64 {
	// A cluster drops questions while it elects.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	connection, err := s.Connect()
	if err != nil {
		return nil
	}
	defer connection.Close()
	streams, err := jetstream.New(connection)
	if err != nil {
		return nil
	}
	starts := map[string]uint64{}
	lister := streams.StreamNames(ctx)
	var names []string
	for name := range lister.Name() {
		names = append(names, name)
	}
	for _, name := range names {
		stream, err := streams.Stream(ctx, name)
		if err != nil || persistence.CheckLed(stream.CachedInfo()) != nil {
			return nil
		}
		starts[name] = stream.CachedInfo().State.FirstSeq
	}
	if lister.Err() != nil || len(starts) == 0 {
		return nil
	}
	return starts
}

// streams returns this node's own view of its streams.
func (s *Server) streams() ([]server.StreamDetail, error) {
	options := &server.JSzOptions{Account: journalAccount, Streams: true, RaftGroups: true}
	account, err := s.nats.Load().JszAccount(options)
	if err != nil {
		return nil, fmt.Errorf("list the journal's streams: %w", err)
	}
	return account.Streams, nil
}

func (e *eraser) hasErased(starts map[string]uint64) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for stream, first := range starts {
		if first > max(1, e.erased[stream]) {
			return false
		}
	}
	return true
}

// eraseTrimmed does what can be done now, and leaves the rest for the next call.
func (e *eraser) eraseTrimmed(context.Context) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	// JetStream is off between two launches, and once it has found the disk full.
	if instance := e.server.nats.Load(); !instance.Running() || !instance.JetStreamEnabled() {
		return nil
	}
	streams, err := e.server.streams()
	for _, stream := range streams {
		// A replica that has been made afresh starts lower for a while.
		e.erased[stream.Name] = min(e.erased[stream.Name], stream.State.FirstSeq)
		if stream.State.FirstSeq > max(1, e.erased[stream.Name]) {
			err = errors.Join(err, e.eraseStream(stream))
		}
	}
	return err
}

func (e *eraser) eraseStream(stream server.StreamDetail) error {
	first := stream.State.FirstSeq
	// The log comes first. Until it has moved past the purge, a crash rebuilds the stream from before that.
	if stream.RaftGroup != "" {
		trim, done, err := e.eraseLog(stream)
		if !done || err != nil {
			return err
		}
		first = min(first, trim.first)
	}
	start := func() uint64 { return e.streamStart(stream.Name) }
	done, err := e.eraseFolder(e.server.streamBlocks(stream.Name), first, start)
	if done && err == nil {
		e.erased[stream.Name] = first
		delete(e.pending, stream.Name)
	}
	return err
}

// eraseLog has the server compact a stream's Raft log, which it would otherwise do within minutes.
func (e *eraser) eraseLog(stream server.StreamDetail) (_ pendingTrim, done bool, _ error) {
	if !e.server.nats.Load().JetStreamIsStreamCurrent(journalAccount, stream.Name) {
		return pendingTrim{}, false, nil
	}
	log := e.logState(stream.RaftGroup)
	trim, waiting := e.pending[stream.Name]
	if !waiting || log.LastSeq < trim.logEnd {
		trim = pendingTrim{first: stream.State.FirstSeq, logEnd: log.LastSeq}
		e.pending[stream.Name] = trim
	}
	if log.FirstSeq <= trim.logEnd {
		// It refuses while another node catches up. The log's start tells whether it worked.
		_ = e.server.nats.Load().JetStreamSnapshotStream(journalAccount, stream.Name)
		log = e.logState(stream.RaftGroup)
	}
	if log.FirstSeq <= trim.logEnd {
		return trim, false, nil
	}
	folder := filepath.Join(e.server.store(), server.JetStreamStoreDir, server.DEFAULT_SYSTEM_ACCOUNT, "_js_",
		stream.RaftGroup, blocksFolder)
	done, err := e.eraseFolder(folder, log.FirstSeq, func() uint64 { return e.logState(stream.RaftGroup).FirstSeq })
	return trim, done, err
}

// logState is zero if there is no such log.
func (e *eraser) logState(group string) server.StreamState {
	groups := e.server.nats.Load().Raftz(&server.RaftzOptions{AccountFilter: journalAccount, GroupFilter: group})
	return (*groups)[journalAccount][group].WAL
}

// streamStart is 0 if it cannot be told.
func (e *eraser) streamStart(name string) uint64 {
	streams, _ := e.server.streams() // The next round reports it.
	for _, stream := range streams {
		if stream.Name == name {
			return stream.State.FirstSeq
		}
	}
	return 0
}

// eraseFolder erases the messages before first. start tells where the folder's stream starts now.
func (e *eraser) eraseFolder(folder string, first uint64, start func() uint64) (done bool, _ error) {
	blocks, err := listBlocks(folder)
	if err != nil || len(blocks) == 0 {
		return false, err
	}
	// Otherwise a power cut could bring back the blocks that the purge has removed.
	if err := syncUpTo(folder, filepath.Dir(folder)); err != nil {
		return false, ignoreAbsence(err)
	}
	for _, b := range blocks {
		job := erasure{store: e.server.store(), block: b, before: first}
		reached, err := job.run(start)
		if errors.Is(err, errStartMovedBack) {
			return false, nil
		}
		if ignoreAbsence(err) != nil {
			return false, fmt.Errorf("erase what was trimmed from %s: %w", b.path(), err)
		}
		if reached {
			break
		}
	}
	return !exists(filepath.Join(filepath.Dir(folder), purgedFolder)), nil
}

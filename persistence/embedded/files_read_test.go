package embedded

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/parley/parley/persistence"
)

// blockJournal has records, and a snapshot's parts, that fill four blocks each.
type blockJournal struct {
	*persistence.Journal
	server   *Server
	snapshot *persistence.Snapshot
	// fromBlocks reads the files.
	fromBlocks persistence.Contents
}

const blockJournalItems, middleItem = 28, 14

func newBlockJournal(t *testing.T) *blockJournal {
	ctx := t.Context()
	dir, err := Lock(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, dir.Unlock()) })
	s, err := StartJournal(dir, quiet)
	check(t, err)
	t.Cleanup(func() { s.Stop() })
	streams, err := s.JetStream()
	check(t, err)
	journal, err := persistence.Open(ctx, persistence.Config{
		JetStream: streams, Broker: "main", MarkFile: dir.MarkFile(), Logger: quiet,
	})
	check(t, err)
	writer, err := journal.Lead(ctx, persistence.Cursor{}, nil)
	check(t, err)
	var entries [][]byte
	for range blockJournalItems {
		entry := make([]byte, 1<<20)
		_, _ = rand.Read(entry)
		check(t, writer.Append(ctx, [][]byte{entry}))
		entries = append(entries, entry)
	}
	snapshot, err := journal.WriteSnapshot(ctx, persistence.Draft{
		Cursor: writer.Cursor(), State: slices.Values(entries), Index: slices.Values(entries[:0]),
	})
	check(t, err)
	check(t, writer.Close())
	storage, _ := journal.Contents.(interface{ FromBlocks() persistence.Contents })
	return &blockJournal{Journal: journal, server: s, snapshot: snapshot, fromBlocks: storage.FromBlocks()}
}

// withoutJetStream returns a context under which only the files can answer.
func withoutJetStream(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestHistoryIsReadFromBlocksAsJetStreamGivesIt(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	j := newBlockJournal(t)
	for item := 1; item <= blockJournalItems; item++ {
		want, err := j.Contents.Load(ctx, uint64(item))
		check(t, err)
		if got, err := j.fromBlocks.Load(ctx, uint64(item)); !bytes.Equal(got, want) {
			t.Errorf("record %d differs: %v", item, err)
		}
		want, err = j.Contents.Part(ctx, j.snapshot.Name, item)
		check(t, err)
		if got, err := j.fromBlocks.Part(ctx, j.snapshot.Name, item); !bytes.Equal(got, want) {
			t.Errorf("part %d differs: %v", item, err)
		}
	}
	if _, err := j.fromBlocks.Part(withoutJetStream(t), j.snapshot.Name, middleItem); err != nil {
		t.Errorf("a part needed JetStream: %v", err)
	}
	next := uint64(middleItem)
	span := persistence.Span{First: next, Last: blockJournalItems}
	check(t, j.fromBlocks.Scan(ctx, span, func(sequence uint64, record []byte) bool {
		want, err := j.Contents.Load(ctx, next)
		if sequence != next || !bytes.Equal(record, want) {
			t.Errorf("a scan gave record %d in the place of %d, or another content: %v", sequence, next, err)
		}
		next++
		return true
	}))
	if next <= middleItem+blockJournalItems/4 {
		t.Errorf("a scan stopped within a block, at record %d", next)
	}

	check(t, j.Trim(ctx, j.snapshot))
	for sequence := uint64(1); sequence <= blockJournalItems; sequence++ {
		if _, err := j.fromBlocks.Load(ctx, sequence); !errors.Is(err, persistence.ErrAbsent) {
			t.Errorf("record %d, which is trimmed, gave %v", sequence, err)
		}
	}
}

func TestADamagedMessageAndTheBlocksAtTheEndsAreLeftToJetStream(t *testing.T) {
	t.Parallel()
	j := newBlockJournal(t)
	isInFiles := func(sequence uint64) bool {
		_, err := j.fromBlocks.Load(withoutJetStream(t), sequence)
		return err == nil
	}
	if isInFiles(1) || !isInFiles(middleItem) || isInFiles(blockJournalItems+1) {
		t.Error("the files must answer for the record in the middle alone")
	}
	record, err := j.fromBlocks.Load(t.Context(), middleItem)
	check(t, err)
	blocks, err := listBlocks(j.server.streamBlocks("PARLEY_JOURNAL_main"))
	check(t, err)
	for _, b := range blocks {
		content, err := os.ReadFile(b.path())
		check(t, err)
		if at := bytes.Index(content, record); at >= 0 {
			content[at+len(record)/2] ^= 1
			check(t, os.WriteFile(b.path(), content, 0o600))
		}
	}
	if isInFiles(middleItem) {
		t.Error("a damaged record was read from its block")
	}
}

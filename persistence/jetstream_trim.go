package persistence

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// firstKey, in the metadata of the journal's stream, is where a trim of many steps will end.
	// Without it, one that a crash has cut off would look as if records had been lost.
	firstKey = "parley.first"
	// trimStepBytes is about one block. JetStream reads what it purges, and takes no append meanwhile.
	trimStepBytes = 8 << 20
)

func notedFirst(config jetstream.StreamConfig) uint64 {
	first, _ := strconv.ParseUint(config.Metadata[firstKey], 10, 64) // Without the note it is 0.
	return first
}

func (s *jetStream) Trim(ctx context.Context, first uint64) error {
	info, err := s.info(ctx, s.records, "")
	if err != nil || first <= max(1, info.State.FirstSeq) {
		return err
	}
	end, err := s.trimStepEnd(info.State)
	if err != nil {
		return err
	}
	end = min(end, first)
	if end < first && notedFirst(info.Config) < first {
		if err := s.noteFirst(ctx, info.Config, first); err != nil {
			return err
		}
	}
	// A purge loads the blocks that it removes.
	if err := s.checkBlocks(ctx, s.records, Span{Last: end}); err != nil {
		return err
	}
	err = s.records.Purge(ctx, jetstream.WithPurgeSequence(end))
	if err == nil && end < first {
		return ErrMore
	}
	return err
}

// trimStepEnd returns the first record that one step of a trim leaves. At the start of a block,
// JetStream need not rewrite any.
func (s *jetStream) trimStepEnd(state jetstream.StreamState) (uint64, error) {
	if files, local := s.JetStream.(Files); local {
		next, found, err := files.NextBlock(s.recordsConfig().Name, state.FirstSeq)
		if found || err != nil {
			return next, err
		}
	}
	return state.FirstSeq + 1 + state.Msgs*trimStepBytes/max(1, state.Bytes), nil
}

func (s *jetStream) noteFirst(ctx context.Context, config jetstream.StreamConfig, first uint64) error {
	notes := map[string]string{}
	maps.Copy(notes, config.Metadata)
	notes[firstKey] = strconv.FormatUint(first, 10)
	config.Metadata = notes
	if _, err := s.JetStream.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("note where the journal starts: %w", err)
	}
	return nil
}

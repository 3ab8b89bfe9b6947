package persistence

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// Files does what JetStream leaves undone in its files. A [Config.JetStream] that runs inside the
// process implements it.
type Files interface {
	// CheckBlocks makes it safe for JetStream to load a span of a stream, or with the zero span all of
	// it. Damage there could otherwise take all memory.
	CheckBlocks(ctx context.Context, stream string, span Span) error
	// NextBlock returns the first sequence of the block after the one that holds a sequence.
	NextBlock(stream string, sequence uint64) (first uint64, found bool, err error)
	// SyncNames makes the names of the folders and files durable that hold what a stream has stored.
	SyncNames(stream string) error
}

func (s *jetStream) checkBlocks(ctx context.Context, stream jetstream.Stream, span Span) error {
	if files, local := s.JetStream.(Files); local {
		return files.CheckBlocks(ctx, stream.CachedInfo().Config.Name, span)
	}
	return nil
}

func (s *jetStream) syncNames(stream jetstream.Stream) error {
	if files, local := s.JetStream.(Files); local {
		return files.SyncNames(stream.CachedInfo().Config.Name)
	}
	return nil
}

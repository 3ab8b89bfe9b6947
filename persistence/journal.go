package persistence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// requestTimeout bounds each question to the stream while opening or reading.
const requestTimeout = 15 * time.Second

// Config says where a journal is.
type Config struct {
	// JetStream holds the journal. Its servers must fsync every write.
	JetStream jetstream.JetStream
	// Broker names the journal. Its stream is PARLEY_JOURNAL_<Broker>.
	Broker string
	// MarkFile is the path of the high-water mark: one file for each broker, in a
	// folder that exists, outside JetStream's store.
	MarkFile string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Journal is a broker's history. It holds nothing that needs closing, and is
// safe for concurrent use.
type Journal struct {
	stream   Stream
	markFile string
	log      *slog.Logger
}

// Open finds a broker's journal, or creates it if the high-water mark does not
// say that there was one. If there was, and it is gone, Open returns a
// [DamageError].
func Open(ctx context.Context, config Config) (*Journal, error) {
	if config.JetStream == nil || config.Broker == "" || config.MarkFile == "" {
		return nil, errors.New("open the journal: JetStream, Broker and MarkFile are all required")
	}
	mark, err := loadMark(config.MarkFile)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := openJetStream(ctx, config.JetStream, config.Broker, !mark.exists)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, damage(Cursor{}, "the stream of broker %q is gone, but %s shows that it had records",
			config.Broker, config.MarkFile)
	}
	if err != nil {
		return nil, err
	}
	return New(stream, config.MarkFile, config.Logger), nil
}

// New returns the journal that is kept in stream. The other arguments are as in [Config].
func New(stream Stream, markFile string, log *slog.Logger) *Journal {
	return &Journal{stream: stream, markFile: markFile, log: cmp.Or(log, slog.Default())}
}

// MaxRecordBytes returns the room for entries in one record, of which each
// entry takes its length plus [EntryOverheadBytes].
func (j *Journal) MaxRecordBytes() int {
	return j.stream.MaxBytes() - headerBytes - checksumBytes
}

// Read passes each record after the cursor to each, in order, up to where the
// journal ended when Read was called. It returns the place after the last record
// that each accepted, with an error too.
//
// An error from each stops the reading and is returned as it is. A missing or
// altered record, or a journal that falls short of its high-water mark, gives a
// [DamageError]; a record from a newer Parley gives [ErrUnknownFormat].
func (j *Journal) Read(ctx context.Context, after Cursor, each func(Record) error) (Cursor, error) {
	// The mark is read before the end, or a live writer could move it past that end.
	mark, err := loadMark(j.markFile)
	if err != nil {
		return after, err
	}
	if mark.exists && mark.Sequence == 0 {
		j.log.WarnContext(ctx, "the high-water mark is unreadable, so the end of the journal cannot be checked",
			"file", j.markFile)
	}
	reader := reader{stream: j.stream, mark: mark, markFile: j.markFile, cursor: after, each: each}
	err = reader.readToEnd(ctx)
	return reader.cursor, err
}

// Lead reads like [Journal.Read], then opens the next epoch, which fences every
// earlier writer. When it succeeds, each has seen every record before that epoch.
//
// If another writer appends in between, Lead returns [ErrFenced]; to try again,
// go on from the End of the last record that each saw.
func (j *Journal) Lead(ctx context.Context, after Cursor, each func(Record) error) (*Writer, error) {
	end, err := j.Read(ctx, after, each)
	if err != nil {
		return nil, err
	}
	writer := newWriter(j, end)
	if err := writer.store(ctx, nil); err != nil {
		return nil, fmt.Errorf("open epoch %d: %w", writer.epoch, err)
	}
	if writer.mark, err = openMark(j.markFile, writer.Cursor(), j.log); err != nil {
		return nil, err
	}
	return writer, nil
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// requestTimeout bounds each question to the storage while opening or reading.
const requestTimeout = 15 * time.Second

// Config says where a journal is.
type Config struct {
	// JetStream holds the journal. Its servers must fsync every write.
	JetStream jetstream.JetStream
	// Broker names the journal. Its streams are PARLEY_JOURNAL_<Broker>, PARLEY_SNAPSHOTS_A_<Broker>
	// and PARLEY_SNAPSHOTS_B_<Broker>.
	Broker string
	// Replicas is for streams that have yet to be made, by default 1.
	Replicas int
	// MarkFile is the path of the high-water mark: one file for each broker, in a
	// folder that exists, outside JetStream's store.
	MarkFile string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// openTimeout is short on a cluster, which drops questions while it elects, and is asked again.
func (c Config) openTimeout() time.Duration {
	if c.Replicas > 1 {
		return 2 * time.Second
	}
	return requestTimeout
}

// Journal is a broker's history. It holds nothing that needs closing, and is
// safe for concurrent use.
type Journal struct {
	*Reader
	storage Storage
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
	ctx, cancel := context.WithTimeout(ctx, config.openTimeout())
	defer cancel()
	storage := &jetStream{Config: config}
	if err := storage.find(ctx); err != nil {
		return nil, err
	}
	switch {
	case storage.records == nil && mark.exists:
		return nil, damage(Cursor{}, "the stream of broker %q is gone, but %s shows that it had records",
			config.Broker, config.MarkFile)
	case storage.restoring():
		return nil, ErrRestoring
	}
	if err := storage.create(ctx, storage.recordsConfig()); err != nil {
		return nil, err
	}
	return New(storage, config.MarkFile, config.Logger), nil
}

// Inspect reads a journal as it is, and creates nothing. A stream that is gone reads as empty.
func Inspect(ctx context.Context, config Config) (*Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	storage := &jetStream{Config: config}
	if err := storage.find(ctx); err != nil {
		return nil, err
	}
	if storage.restoring() {
		return nil, ErrRestoring
	}
	return NewReader(storage, config.MarkFile, config.Logger), nil
}

// New returns the journal that is kept in storage. The other arguments are as in [Config], but
// markFile may be empty.
func New(storage Storage, markFile string, log *slog.Logger) *Journal {
	return &Journal{Reader: NewReader(storage, markFile, log), storage: storage}
}

// MaxRecordBytes returns the room for entries in one record, of which each
// entry takes its length plus [EntryOverheadBytes].
func (j *Journal) MaxRecordBytes() int {
	return j.storage.MaxBytes() - headerBytes - checksumBytes
}

// Lead reads like [Reader.Read], then opens the next epoch, which fences every
// earlier writer. When it succeeds, each has seen every record before that epoch.
//
// If another writer appends in between, Lead returns [ErrFenced]; to try again,
// go on from the End of the last record that each saw.
func (j *Journal) Lead(ctx context.Context, after Cursor, each func(Record) error) (*Writer, error) {
	end, err := j.Read(ctx, after, each)
	if err != nil {
		return nil, err
	}
	return j.openEpoch(ctx, end, end.Epoch+1)
}

func (j *Journal) openEpoch(ctx context.Context, end Cursor, epoch Epoch) (_ *Writer, err error) {
	writer := newWriter(j, end, epoch)
	if err := writer.store(ctx, &Batch{}); err != nil {
		return nil, fmt.Errorf("open epoch %d: %w", writer.epoch, err)
	}
	writer.mark, err = openMark(j.markFile, writer.Cursor(), j.log)
	if err != nil {
		return nil, err
	}
	return writer, nil
}

// Trim removes all that is older than a snapshot, which is then where history starts. Appends go on
// meanwhile.
func (j *Journal) Trim(ctx context.Context, base *Snapshot) error {
	if err := j.BeginTrim(ctx, base); err != nil {
		return err
	}
	return j.FinishTrim(ctx, base.Cursor.Sequence+1)
}

// BeginTrim has history start at a snapshot, and takes little time. It may leave the records before
// that to [Journal.FinishTrim], as [Extent].Trimming then tells.
func (j *Journal) BeginTrim(ctx context.Context, base *Snapshot) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := j.storage.Trim(ctx, base.Cursor.Sequence+1)
	if err != nil && !errors.Is(err, ErrMore) {
		return fmt.Errorf("trim the journal: %w", err)
	}
	return nil
}

// FinishTrim removes what is left of the records before first, which is [Extent].First.
func (j *Journal) FinishTrim(ctx context.Context, first uint64) error {
	err := inSteps(ctx, func(ctx context.Context) error { return j.storage.Trim(ctx, first) })
	if err != nil {
		return fmt.Errorf("trim the journal: %w", err)
	}
	return nil
}

// inSteps repeats a request to the storage for as long as that answers [ErrMore].
func inSteps(ctx context.Context, step func(context.Context) error) error {
	for {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		err := step(bounded)
		cancel()
		if !errors.Is(err, ErrMore) {
			return err
		}
	}
}

// Paced returns the journal with a function that is called before each part of a snapshot is stored.
// It may take its time, and its error ends the writing.
func (j *Journal) Paced(pace func(ctx context.Context, bytes int) error) *Journal {
	return &Journal{Reader: j.Reader, storage: pacedStorage{j.storage, pace}}
}

type pacedStorage struct {
	Storage
	pace func(ctx context.Context, bytes int) error
}

func (s pacedStorage) PutPart(ctx context.Context, snapshot string, part int, data []byte) error {
	if err := s.pace(ctx, len(data)); err != nil {
		return err
	}
	return s.Storage.PutPart(ctx, snapshot, part, data)
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nats-io/nats.go/jetstream"
)

// Keys in the metadata of the journal's stream.
const (
	// restoringKey names who is restoring it. While it is set, the journal cannot be opened.
	restoringKey = "parley.restoring"
	// restoredKey tells what it was restored from.
	restoredKey = "parley.restored"
)

func (s *jetStream) restoring() bool {
	return s.records != nil && s.records.CachedInfo().Config.Metadata[restoringKey] != ""
}

// ErrExists means that there is a journal already, which a restore never replaces.
var ErrExists = errors.New("there is a journal already")

// Restoration is a journal that is made from another's history.
type Restoration struct {
	From      *Reader
	Selection Selection
	// End is where the selection ends.
	End Cursor
	// Epoch and Entry open the new history. The epoch is above any that the old one may have reached.
	Epoch Epoch
	Entry []byte
	// Rest go before Entry. They are for a history that ends within the record after the selection.
	Rest [][]byte
	// By tells apart those who might restore at once. Only the same one may take up a restore that
	// was cut off.
	By string
}

func (r *Restoration) origin() string { return fmt.Sprintf("%d.%08x", r.End.Sequence, r.End.Checksum) }

// Copy fills a new journal, which stays closed until [Restoration.Finish]. It returns done if the
// journal has been restored from the same history before, [ErrRestoring] if another is at it, and
// otherwise [ErrExists] if there is a journal.
func (r *Restoration) Copy(ctx context.Context, config Config) (done bool, err error) {
	to := &restoreWriter{jetStream: &jetStream{Config: config}}
	if done, err := r.claim(ctx, to.jetStream); done || err != nil {
		return done, err
	}
	end, err := r.From.copyTo(ctx, to, r.Selection)
	err = errors.Join(err, to.awaitAcks(ctx))
	if err == nil && end != r.End {
		err = errors.New("the history changed while it was copied")
	}
	return false, err
}

func (r *Restoration) claim(ctx context.Context, s *jetStream) (done bool, err error) {
	finding, cancel := context.WithTimeout(ctx, s.openTimeout())
	defer cancel()
	if err := s.find(finding); err != nil {
		return false, err
	}
	// What follows starts over at each try, so it must not be cut short.
	ctx, cancel = context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.records != nil {
		switch notes := s.records.CachedInfo().Config.Metadata; {
		case notes[restoringKey] == "" && notes[restoredKey] == r.origin():
			return true, nil
		case notes[restoringKey] == "":
			return false, ErrExists
		case notes[restoringKey] != r.By:
			return false, ErrRestoring
		}
		if err := s.JetStream.DeleteStream(ctx, s.recordsConfig().Name); err != nil {
			return false, fmt.Errorf("remove the unfinished restore: %w", err)
		}
		s.records = nil
	}
	records := s.recordsConfig()
	records.FirstSeq = r.Selection.Start.Sequence + 1
	records.Metadata = map[string]string{restoringKey: r.By, restoredKey: r.origin()}
	err = s.create(ctx, records)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return false, ErrRestoring
	}
	if err != nil {
		return false, err
	}
	for _, stream := range s.snapshots {
		err = errors.Join(err, stream.Purge(ctx))
	}
	return false, err
}

// Finish appends the entry, and opens the journal for use. The copy must be on disk.
func (r *Restoration) Finish(ctx context.Context, config Config) error {
	s := &jetStream{Config: config}
	if err := s.find(ctx); err != nil || s.records == nil {
		return errors.Join(errors.New("the restored journal cannot be opened"), err)
	}
	if err := os.Remove(config.MarkFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove the old high-water mark: %w", err)
	}
	writer, err := New(s, "", config.Logger).openEpoch(ctx, r.End, r.Epoch)
	if err != nil {
		return err
	}
	if len(r.Rest) > 0 {
		err = writer.Append(ctx, r.Rest)
	}
	if err == nil {
		err = writer.Append(ctx, [][]byte{r.Entry})
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	records := s.records.CachedInfo().Config
	delete(records.Metadata, restoringKey)
	if _, err := s.JetStream.UpdateStream(ctx, records); err != nil {
		return fmt.Errorf("open the restored journal: %w", err)
	}
	// Only now, since a process that has a mark takes up no restore that was cut off.
	return New(s, config.MarkFile, config.Logger).Note(writer.Cursor())
}

// restoreWriter keeps many appends in flight, which is safe as nobody else writes.
type restoreWriter struct {
	*jetStream
	pending []jetstream.PubAckFuture
	bytes   int
}

func (r *restoreWriter) addRecord(ctx context.Context, sequence uint64, record []byte) error {
	const mostRecords, mostBytes = 1024, 8 << 20
	future, err := r.JetStream.PublishAsync(r.recordSubject(), record, jetstream.WithExpectLastSequence(sequence-1))
	if err != nil {
		return fmt.Errorf("store record %d: %w", sequence, err)
	}
	r.pending = append(r.pending, future)
	r.bytes += len(record)
	if len(r.pending) < mostRecords && r.bytes < mostBytes {
		return nil
	}
	return r.awaitAcks(ctx)
}

func (r *restoreWriter) awaitAcks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout)
	defer cancel()
	pending := r.pending
	r.pending = nil
	r.bytes = 0
	for _, future := range pending {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return fmt.Errorf("store a record: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("store a record: %w", ctx.Err())
		}
	}
	return nil
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/klauspost/compress/s2"
)

// Draft is a snapshot to be written. The entries of a section are not kept, so they may share a buffer.
type Draft struct {
	Cursor       Cursor
	Time, Taken  time.Time
	State, Index iter.Seq[[]byte]
}

// WriteSnapshot stores a snapshot under a new name. Its manifest, without which it does not count,
// is written when the rest has been read back.
func (j *Journal) WriteSnapshot(ctx context.Context, draft Draft) (*Snapshot, error) {
	earlier, _, err := j.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	own := label{sequence: draft.Cursor.Sequence}
	if count := len(earlier); count > 0 {
		own.number = labelOf(earlier[count-1].Name).number + 1
	}
	w := snapshotWriter{journal: j, Snapshot: &Snapshot{Name: own.newName(), Cursor: draft.Cursor, Time: draft.Time, Taken: draft.Taken}}
	err = w.write(ctx, State, draft.State)
	if err == nil {
		err = w.write(ctx, Index, draft.Index)
	}
	if err == nil {
		err = j.checkParts(ctx, w.Snapshot, manifestPart+1)
	}
	if err == nil {
		err = w.put(ctx, manifestPart, w.encodeManifest())
	}
	if err != nil {
		// What this fails to remove is found among the broken snapshots later.
		return nil, errors.Join(fmt.Errorf("write a snapshot: %w", err), j.RemoveSnapshot(ctx, w.Name))
	}
	return w.Snapshot, nil
}

// RemoveSnapshot removes a snapshot, whole or broken.
func (j *Journal) RemoveSnapshot(ctx context.Context, name string) error {
	err := inSteps(ctx, func(ctx context.Context) error { return j.storage.Unshelve(ctx, name) })
	if err != nil {
		return fmt.Errorf("remove snapshot %s: %w", name, err)
	}
	return nil
}

type snapshotWriter struct {
	*Snapshot
	journal         *Journal
	raw, compressed []byte
}

func (w *snapshotWriter) write(ctx context.Context, section Section, entries iter.Seq[[]byte]) error {
	for entry := range entries {
		if w.raw = appendEntry(w.raw, entry); len(w.raw) >= partBytes {
			if err := w.flush(ctx, section); err != nil {
				return err
			}
		}
	}
	if len(w.raw) == 0 {
		return nil
	}
	return w.flush(ctx, section)
}

func (w *snapshotWriter) flush(ctx context.Context, section Section) error {
	w.compressed, w.raw = s2.Encode(w.compressed[:cap(w.compressed)], w.raw), w.raw[:0]
	part := w.partCount()
	w.parts[section]++
	w.Bytes += uint64(len(w.compressed))
	return w.put(ctx, part, w.compressed)
}

func (w *snapshotWriter) put(ctx context.Context, part int, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return w.journal.storage.PutPart(ctx, w.Name, part, sealPart(w.Name, part, content))
}

package persistence

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"time"

	"github.com/klauspost/compress/s2"
)

// Draft is a snapshot to be written. The entries of a section are not kept, so they may share a buffer.
type Draft struct {
	Cursor       Cursor
	Time, Taken  time.Time
	State, Index iter.Seq[[]byte]
	// Summary, if set, tells what the entry that State gave last is about. See [Reader.ReadSummaries].
	Summary func() []byte
	// Note, if set, is called after both sections, and gives a few bytes to keep in the manifest.
	Note func() []byte
	// Err, if set, tells after both sections whether either was cut short. The snapshot then never counts.
	Err func() error
}

// WriteSnapshot stores a snapshot under a new name. Its manifest, without which it does not count,
// is written when the rest has been read back.
func (j *Journal) WriteSnapshot(ctx context.Context, draft Draft) (*Snapshot, error) {
	earlier, _, err := j.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	own := nameFields{sequence: draft.Cursor.Sequence}
	if count := len(earlier); count > 0 {
		own.number = parseName(earlier[count-1].Name).number + 1
	}
	w := snapshotWriter{
		journal:  j,
		Snapshot: &Snapshot{Name: own.newName(), Cursor: draft.Cursor, Time: draft.Time, Taken: draft.Taken},
	}
	err = w.write(ctx, State, draft.State, draft.Summary)
	if err == nil {
		err = w.write(ctx, Index, draft.Index, nil)
	}
	if err == nil && draft.Err != nil {
		err = draft.Err()
	}
	if err == nil && draft.Note != nil {
		w.Note = string(draft.Note())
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
	defer j.forgetManifest(name)
	err := inSteps(ctx, func(ctx context.Context) error { return j.storage.DeleteSnapshot(ctx, name) })
	if err != nil {
		return fmt.Errorf("remove snapshot %s: %w", name, err)
	}
	return nil
}

// forgetManifest keeps a snapshot that has been removed from passing for whole. JetStream goes on
// listing what it has cut from a damaged block.
func (r *Reader) forgetManifest(name string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// A listing may be reading the map.
	r.manifests = maps.Clone(r.manifests)
	delete(r.manifests, name)
}

type snapshotWriter struct {
	*Snapshot
	journal         *Journal
	raw, compressed []byte
	// entries counts those in raw, and summaries holds the summaries that have yet to be written.
	entries   int
	summaries []byte
}

func (w *snapshotWriter) write(
	ctx context.Context, section Section, entries iter.Seq[[]byte], summary func() []byte,
) error {
	for entry := range entries {
		if summary != nil {
			w.summarize(summary())
		}
		w.raw = appendEntry(w.raw, entry)
		w.entries++
		if len(w.raw) < partBytes {
			continue
		}
		err := w.flush(ctx, section)
		if err == nil && len(w.summaries) >= partBytes {
			err = w.flushSummaries(ctx)
		}
		if err != nil {
			return err
		}
	}
	if len(w.raw) > 0 {
		if err := w.flush(ctx, section); err != nil {
			return err
		}
	}
	if len(w.summaries) == 0 || w.parts[State] == 1 {
		w.summaries = nil
		return nil
	}
	return w.flushSummaries(ctx)
}

func (w *snapshotWriter) flush(ctx context.Context, section Section) error {
	w.compressed = s2.Encode(w.compressed[:cap(w.compressed)], w.raw)
	w.raw = w.raw[:0]
	w.entries = 0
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

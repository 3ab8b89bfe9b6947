package diskstore

import (
	"bytes"
	"fmt"
	"iter"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// A section with this much in one write gets files of its own. Smaller ones share files, since each
	// costs a sync.
	ownFileBytes = 256 << 10
	// A read looks into every layer of new files. So a write waits for compactions, by layerWait for each
	// layer beyond easyLayers, and beyond maxLayers for as long as they take.
	easyLayers, maxLayers = 12, 40
	layerWait             = 25 * time.Millisecond
)

// Write implements [table.Store]. The changes come sorted, so they go straight into files that Pebble
// takes in at once. A write that fails, as for lack of disk, leaves the store as it was.
func (s *Store) Write(changes iter.Seq2[[]byte, []byte]) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.makeFiles()
	if err != nil {
		return failure(err)
	}
	return s.write(changes)
}

func (s *Store) write(changes iter.Seq2[[]byte, []byte]) error {
	return s.using(func() error {
		s.writes.Add(1)
		s.awaitCompactions()
		defer s.files.stagedBytes.Store(0)
		w := &fileWriter{store: s}
		err := w.writeAll(changes)
		if err == nil && len(w.paths) > 0 {
			err = s.db.Ingest(s.alive, w.paths)
		}
		if err != nil {
			w.discard()
		}
		return err
	})
}

func (s *Store) awaitCompactions() {
	for began := time.Now(); s.alive.Err() == nil && !s.files.shortOfDisk(); time.Sleep(pollInterval) {
		metrics := s.db.Metrics()
		layers := metrics.Levels[0].Sublevels
		waitedEnough := layers <= maxLayers && time.Since(began) >= time.Duration(layers-easyLayers)*layerWait
		if waitedEnough || metrics.Compact.NumInProgress == 0 {
			return
		}
	}
}

// section is a table's changes in one write, either up to its highest key so far or beyond that. The files
// of the latter overlap nothing, so a table that grows at its end is not rewritten as it does.
type section struct {
	table  byte
	beyond bool
}

// fileWriter turns the changes of one write into files.
type fileWriter struct {
	store *Store
	paths []string
	file  *sstable.Writer

	// The changes of the present section are held back until it is known whether they fill a file.
	section   section
	ownsFile  bool
	held      []heldChange
	heldBytes []byte
}

type heldChange struct{ keyLength, valueLength int }

func (w *fileWriter) writeAll(changes iter.Seq2[[]byte, []byte]) error {
	for key, value := range changes {
		err := w.add(key, value)
		if err != nil {
			return err
		}
	}
	err := w.writeHeld()
	if err != nil {
		return err
	}
	return w.endFile()
}

func (w *fileWriter) add(key, value []byte) error {
	highest := &w.store.highestKeys[key[0]]
	next := section{table: key[0], beyond: bytes.Compare(key, *highest) > 0}
	if next.beyond {
		*highest = append((*highest)[:0], key...)
	}
	if next != w.section {
		err := w.endSection()
		if err != nil {
			return err
		}
		w.section = next
	}
	if w.ownsFile {
		return w.write(key, value)
	}
	w.held = append(w.held, heldChange{len(key), len(value)})
	w.heldBytes = append(w.heldBytes, key...)
	w.heldBytes = append(w.heldBytes, value...)
	if len(w.heldBytes) < ownFileBytes {
		return nil
	}
	w.ownsFile = true
	err := w.endFile()
	if err != nil {
		return err
	}
	return w.writeHeld()
}

func (w *fileWriter) endSection() error {
	if !w.ownsFile {
		return w.writeHeld()
	}
	w.ownsFile = false
	return w.endFile()
}

func (w *fileWriter) writeHeld() error {
	rest := w.heldBytes
	for _, change := range w.held {
		key := rest[:change.keyLength]
		value := rest[change.keyLength:][:change.valueLength]
		rest = rest[len(key)+len(value):]
		err := w.write(key, value)
		if err != nil {
			return err
		}
	}
	w.held = w.held[:0]
	w.heldBytes = w.heldBytes[:0]
	return nil
}

func (w *fileWriter) write(key, value []byte) (err error) {
	if w.file == nil {
		err = w.beginFile()
		if err != nil {
			return err
		}
	}
	if len(value) == 0 {
		err = w.file.Delete(key)
	} else {
		err = w.file.Set(key, value)
	}
	if err == nil && w.file.Raw().EstimatedSize() >= fileBytes {
		return w.endFile()
	}
	return err
}

func (w *fileWriter) beginFile() error {
	s := w.store
	// Pebble takes a file of this name for a temporary one, which it removes when it opens.
	path := filepath.Join(s.dir, fmt.Sprintf("temporary.%06d.dbtmp", len(w.paths)))
	file, err := s.files.Create(path, stagedRows)
	if err != nil {
		return err
	}
	w.paths = append(w.paths, path)
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: bytesPerSync})
	options := s.options.MakeWriterOptions(0, s.db.TableFormat())
	w.file = sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	return nil
}

func (w *fileWriter) endFile() error {
	if w.file == nil {
		return nil
	}
	file := w.file
	w.file = nil
	return file.Close()
}

// discard removes the files of a write that failed. What it cannot remove goes at the next opening.
func (w *fileWriter) discard() {
	_ = w.endFile()
	for _, path := range w.paths {
		_ = w.store.files.Remove(path)
	}
}

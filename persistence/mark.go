package persistence

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	markSlotBytes = 1 + cursorBytes + checksumBytes
	// markSlotSpacing puts the slots on separate pages, so one torn write spares the other.
	markSlotSpacing = 4096
	// markSyncInterval is how far the mark may lag after a power cut.
	markSyncInterval = time.Second
)

// mark is what the high-water mark says. If both slots are torn, it says only
// that the journal existed.
type mark struct {
	Cursor
	exists bool
}

func loadMark(path string) (mark, error) {
	if path == "" {
		return mark{}, nil
	}
	content, err := os.ReadFile(path) //nolint:gosec // The operator chooses the path.
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, nil
	}
	if err != nil {
		return mark{}, fmt.Errorf("read the high-water mark: %w", err)
	}
	highest := mark{exists: true}
	for page := range slices.Chunk(content, markSlotSpacing) {
		slot, _, intact := unseal(page[:min(len(page), markSlotBytes)])
		if !intact || len(page) < markSlotBytes {
			continue
		}
		if !isKnownFormat(slot[0]) {
			return mark{}, fmt.Errorf("read %s: %w %d", path, ErrUnknownFormat, slot[0])
		}
		if cursor := decodeCursor(slot[1:]); cursor.Sequence > highest.Sequence {
			highest.Cursor = cursor
		}
	}
	return highest, nil
}

func encodeSlot(buffer []byte, cursor Cursor) []byte {
	buffer, _ = seal(appendCursor(append(buffer[:0], formatVersion), cursor))
	return buffer
}

// markWriter moves the mark after each append and syncs it, both in the background, so that no reply
// waits for it. The mark follows the journal's own fsync, so it is never ahead.
type markWriter struct {
	file *os.File
	log  *slog.Logger
	// reached is where the mark should be, and moved is signalled when that changes.
	reached  atomic.Pointer[Cursor]
	moved    chan struct{}
	unsynced atomic.Bool
	running  sync.WaitGroup
	stop     chan struct{}

	// These belong to the goroutine that writes.
	slot    [markSlotBytes]byte
	writes  uint64
	failing bool
}

// openMark sets the mark to cursor, durably. Without a path it returns nil, which does nothing.
func openMark(path string, cursor Cursor, log *slog.Logger) (*markWriter, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return nil, fmt.Errorf("open the high-water mark: %w", err)
	}
	m := &markWriter{file: file, log: log, moved: make(chan struct{}, 1), stop: make(chan struct{})}
	m.writes = cursor.Sequence
	if err := errors.Join(m.write(cursor), file.Sync(), SyncFolder(filepath.Dir(path))); err != nil {
		return nil, fmt.Errorf("write the high-water mark: %w", errors.Join(err, file.Close()))
	}
	m.running.Go(m.writeUntilStopped)
	m.running.Go(m.syncUntilStopped)
	return m, nil
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // It cannot sync a folder.
		return nil
	}
	folder, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// write takes the slots in turn.
func (m *markWriter) write(cursor Cursor) error {
	_, err := m.file.WriteAt(encodeSlot(m.slot[:], cursor), int64(m.writes%2)*markSlotSpacing)
	m.writes++
	return err
}

func (m *markWriter) advance(cursor *Cursor) {
	if m == nil {
		return
	}
	m.reached.Store(cursor)
	select {
	case m.moved <- struct{}{}:
	default:
	}
}

// writeUntilStopped only logs a failure: the record is stored, and a mark that lags is still true.
func (m *markWriter) writeUntilStopped() {
	for range m.moved {
		err := m.write(*m.reached.Load())
		if err != nil && !m.failing {
			m.log.Error("cannot write the high-water mark", "error", err)
		}
		m.failing = err != nil
		m.unsynced.Store(true)
	}
}

func (m *markWriter) syncUntilStopped() {
	ticker := time.NewTicker(markSyncInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.stop:
			return
		case <-ticker.C:
		}
		if m.unsynced.Swap(false) {
			if err := m.file.Sync(); err != nil {
				m.log.Error("cannot sync the high-water mark", "error", err)
			}
		}
	}
}

func (m *markWriter) close() error {
	if m == nil {
		return nil
	}
	close(m.moved)
	close(m.stop)
	m.running.Wait()
	if err := errors.Join(m.file.Sync(), m.file.Close()); err != nil {
		return fmt.Errorf("close the high-water mark: %w", err)
	}
	return nil
}

// Note moves the high-water mark up to a place that has been read, as a standby does. The mark must
// have no [Writer].
func (j *Journal) Note(reached Cursor) error {
	if mark, err := loadMark(j.markFile); err != nil || reached.Sequence <= mark.Sequence {
		return err
	}
	mark, err := openMark(j.markFile, reached, j.log)
	if err != nil {
		return err
	}
	return mark.close()
}

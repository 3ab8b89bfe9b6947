package diskstore

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble reads and writes a block at a time, and the system charges more for each call than for its bytes.
const (
	writeBufferBytes = 256 << 10
	readBufferBytes  = 128 << 10
)

var (
	writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBufferBytes) }}
	readBuffers  = sync.Pool{New: func() any { return new([readBufferBytes]byte) }}
)

// bufferedFile is a new file of rows, which nobody reads before it is closed.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func newBufferedFile(file vfs.File) *bufferedFile {
	buffer := writeBuffers.Get().(*bufio.Writer)
	buffer.Reset(file)
	return &bufferedFile{File: file, buffer: buffer}
}

func (f *bufferedFile) Write(data []byte) (int, error) { return f.buffer.Write(data) }

func (f *bufferedFile) Sync() error { return f.flushAnd(f.File.Sync) }

func (f *bufferedFile) SyncData() error { return f.flushAnd(f.File.SyncData) }

// SyncTo is only a hint, and never counts as a full sync, since it leaves the buffer out.
func (f *bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	_, err = f.File.SyncTo(length)
	return false, err
}

func (f *bufferedFile) flushAnd(next func() error) error {
	err := f.buffer.Flush()
	if err != nil {
		return err
	}
	return next()
}

func (f *bufferedFile) Close() error {
	err := f.buffer.Flush()
	writeBuffers.Put(f.buffer)
	f.buffer = nil
	return errors.Join(err, f.File.Close())
}

// Open reads ahead for a compaction or a long scan, each of which opens a file of rows once more for itself.
func (f *fileSystem) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(name, options...)
	if err != nil || !slices.Contains(options, vfs.SequentialReadsOption) {
		return file, err
	}
	return &sequentialFile{File: file, buffer: readBuffers.Get().(*[readBufferBytes]byte)}, nil
}

// sequentialFile is a file that never changes, and has one reader.
type sequentialFile struct {
	vfs.File
	buffer *[readBufferBytes]byte
	// The buffer holds the bytes from start to end.
	start, end int64
}

func (f *sequentialFile) ReadAt(into []byte, offset int64) (int, error) {
	if len(into) > len(f.buffer)/2 {
		return f.File.ReadAt(into, offset)
	}
	if offset < f.start || offset+int64(len(into)) > f.end {
		count, err := f.File.ReadAt(f.buffer[:], offset)
		f.start = offset
		f.end = offset + int64(count)
		if count < len(into) {
			return 0, errors.Join(io.ErrUnexpectedEOF, err)
		}
	}
	return copy(into, f.buffer[offset-f.start:]), nil
}

func (f *sequentialFile) Close() error {
	readBuffers.Put(f.buffer)
	f.buffer = nil
	return f.File.Close()
}

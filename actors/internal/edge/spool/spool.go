// Package spool is a queue of records that overflows from memory to disk. Its files have no names,
// so nothing of them outlasts the process, however that ends.
package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// blockBytes is how much is written, or read, at once. In a busy process each write costs a turn
	// in the scheduler's queue, so small ones cannot keep up with the network.
	blockBytes = 4 << 20
	// memoryBytes is how much waits in memory before the disk is used.
	memoryBytes = 16 << 20
	// fileBytes is where a new file begins. A file leaves the disk when its last block is taken.
	fileBytes   = 32 << 20
	filePattern = "parley-*.spool"
	// retryPause keeps a full disk from being asked again for each record.
	retryPause = 100 * time.Millisecond
)

// ErrNoRoom means that the disk has no room to spare.
var ErrNoRoom = errors.New("the disk is nearly full")

// Config describes a spool.
type Config struct {
	// Dir is a folder from [Prepare].
	Dir string
	// HasRoom reports whether the disk can spare another block.
	HasRoom func() bool
}

// Spool is a queue for one goroutine that adds, and one that takes.
type Spool struct {
	config Config

	mutex   sync.Mutex
	blocks  []*block
	filling *block
	// inMemory is the size of the blocks that are not on disk.
	inMemory int
	file     *file
	failure  error
	failedAt time.Time
}

// block is records, each after its length. They are in data, or else in a file.
type block struct {
	records int
	data    []byte
	file    *file
	offset  int64
	size    int
}

type file struct {
	*os.File
	size int64
	// blocks counts those that have yet to be taken.
	blocks int
}

// Prepare makes a folder for spools, and removes the spool files that a crash has left there. It touches nothing
// else, since the folder may be a mount, or have been there before.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the spool's folder: %w", err)
	}
	left, err := fs.Glob(os.DirFS(dir), filePattern)
	for _, name := range left {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

// New returns an empty spool.
func New(config Config) *Spool { return &Spool{config: config, filling: &block{}} }

// Add copies a record, given in parts, to the end. After an error, the spool is as it was.
func (s *Spool) Add(head, body []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	size := len(head) + len(body)
	if s.filling.records > 0 && len(s.filling.data)+binary.MaxVarintLen32+size > blockBytes {
		if err := s.seal(); err != nil {
			return err
		}
	}
	data := binary.AppendUvarint(s.filling.data, uint64(size))
	s.filling.data = append(append(data, head...), body...)
	s.filling.records++
	return nil
}

// seal queues the block that has filled, and starts another.
func (s *Spool) seal() error {
	full := s.filling
	if s.inMemory < memoryBytes {
		s.inMemory += len(full.data)
		s.blocks = append(s.blocks, full)
		s.filling = &block{data: make([]byte, 0, blockBytes)}
		return nil
	}
	if s.failure != nil && time.Since(s.failedAt) < retryPause {
		return s.failure
	}
	s.failure = s.write(full)
	if s.failure != nil {
		s.failedAt = time.Now()
		return s.failure
	}
	s.blocks = append(s.blocks, full)
	s.filling = &block{data: full.data[:0]}
	full.data = nil
	return nil
}

func (s *Spool) write(full *block) error {
	if !s.config.HasRoom() {
		return ErrNoRoom
	}
	if s.file == nil || s.file.size >= fileBytes {
		created, err := os.CreateTemp(s.config.Dir, filePattern)
		if err != nil {
			return err
		}
		_ = os.Remove(created.Name()) // Windows refuses until the file is closed.
		s.file = &file{File: created}
	}
	to := s.file
	to.blocks++
	if _, err := to.WriteAt(full.data, to.size); err != nil {
		s.release(to)
		return err
	}
	full.file = to
	full.offset = to.size
	full.size = len(full.data)
	to.size += int64(full.size)
	return nil
}

func (s *Spool) release(from *file) {
	from.blocks--
	if from.blocks > 0 {
		return
	}
	// Nothing in it is needed any more.
	_ = from.Close()
	_ = os.Remove(from.Name())
	if s.file == from {
		s.file = nil
	}
}

// Take removes the oldest records, about a block of them, or none if the spool is empty. If they
// cannot be read back, it returns how many were lost, and why.
func (s *Spool) Take() (records [][]byte, lost int, err error) {
	first := s.pop()
	data := first.data
	if first.file != nil {
		data = make([]byte, first.size)
		_, err = first.file.ReadAt(data, first.offset)
		s.mutex.Lock()
		s.release(first.file)
		s.mutex.Unlock()
	}
	if err != nil {
		return nil, first.records, fmt.Errorf("read the spool: %w", err)
	}
	records = make([][]byte, first.records)
	for i := range records {
		size, start := binary.Uvarint(data)
		if start <= 0 || size > uint64(len(data)-start) {
			return nil, first.records, errors.New("read the spool: it is damaged")
		}
		records[i] = data[start:][:size]
		data = data[start:][size:]
	}
	return records, 0, nil
}

func (s *Spool) pop() *block {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.blocks) == 0 {
		first := s.filling
		s.filling = &block{}
		return first
	}
	first := s.blocks[0]
	s.blocks[0] = nil
	s.blocks = s.blocks[1:]
	s.inMemory -= len(first.data)
	return first
}

// StartFile has later records go to a new file, so that all which has been added leaves the disk
// when it has been taken.
func (s *Spool) StartFile() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.file = nil
}

// Discard empties the spool.
func (s *Spool) Discard() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, dropped := range s.blocks {
		if dropped.file != nil {
			s.release(dropped.file)
		}
	}
	s.blocks = nil
	s.filling = &block{}
	s.inMemory = 0
}

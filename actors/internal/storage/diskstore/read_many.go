package diskstore

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// GetAll implements [table.Store]. Neighbouring keys share an iterator, and so the blocks that it holds.
// Several iterators run at once, to use all cores and to keep the disk busy.
func (s *Store) GetAll(keys [][]byte, found func(index int, value []byte) error) error {
	const mostReaders, leastKeys = 8, 24
	return s.using(func() error {
		if s.db == nil {
			return nil
		}
		share := max(leastKeys, (len(keys)+mostReaders-1)/mostReaders)
		return inParallel((len(keys)+share-1)/share, func(number int) error {
			first := number * share
			return s.getShare(keys[:min(first+share, len(keys))], first, found)
		})
	})
}

// inParallel runs numbered tasks. The caller takes each that no other goroutine has begun, since those
// may have to wait for a processor behind a compaction or the collector.
func inParallel(count int, task func(number int) error) error {
	var taken atomic.Int64
	var unfinished sync.WaitGroup
	unfinished.Add(count)
	failures := make([]error, count)
	work := func() {
		for {
			number := int(taken.Add(1)) - 1
			if number >= count {
				return
			}
			failures[number] = task(number)
			unfinished.Done()
		}
	}
	for range count - 1 {
		go work()
	}
	work()
	unfinished.Wait()
	return errors.Join(failures...)
}

func (s *Store) getShare(keys [][]byte, first int, found func(index int, value []byte) error) (err error) {
	rows, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for index := first; index < len(keys); index++ {
		if !rows.SeekPrefixGE(keys[index]) {
			// The next seek would forget it.
			if err := rows.Error(); err != nil {
				return err
			}
			continue
		}
		value, err := rows.ValueAndErr()
		if err != nil {
			return err
		}
		if err := found(index, value); err != nil {
			return err
		}
	}
	return nil
}

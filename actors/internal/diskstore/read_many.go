package diskstore

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"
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
		var readers errgroup.Group
		for first := share; first < len(keys); first += share {
			readers.Go(func() error { return s.getShare(keys[:min(first+share, len(keys))], first, found) })
		}
		own := s.getShare(keys[:min(share, len(keys))], 0, found)
		return errors.Join(own, readers.Wait())
	})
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

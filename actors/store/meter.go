package store

import "github.com/parley/parley/persistence"

// metered returns a reader for copying a selection, which tells the store's Progress.
func (s *Store) metered(recordBytes uint64, selection persistence.Selection) *persistence.Reader {
	total := recordBytes
	for _, snapshot := range selection.Snapshots {
		total += snapshot.Bytes
	}
	return persistence.NewReader(s.Contents, "", quiet).Metered(total, s.progress)
}

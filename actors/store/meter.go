package store

import (
	"context"

	"github.com/parley/parley/persistence"
)

// meter tells a store's Progress how many bytes have been read. One goroutine uses it.
type meter struct {
	persistence.Contents
	store       *Store
	done, total uint64
}

// metered returns a reader for copying a selection.
func (s *Store) metered(recordBytes uint64, selection persistence.Selection) *persistence.Reader {
	m := &meter{Contents: s.Contents, store: s, total: recordBytes}
	for _, snapshot := range selection.Snapshots {
		m.total += snapshot.Bytes
	}
	return persistence.NewReader(m, "", quiet)
}

func (m *meter) count(data []byte, err error) ([]byte, error) {
	m.done += uint64(len(data))
	m.store.progress(m.done, max(m.done, m.total))
	return data, err
}

func (m *meter) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	return m.count(m.Contents.Load(ctx, sequence))
}

func (m *meter) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	return m.count(m.Contents.Part(ctx, snapshot, part))
}

func (m *meter) Scan(ctx context.Context, span persistence.Span, each func(uint64, []byte) bool) error {
	return m.Contents.Scan(ctx, span, func(sequence uint64, record []byte) bool {
		_, _ = m.count(record, nil)
		return each(sequence, record)
	})
}

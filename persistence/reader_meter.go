package persistence

import (
	"context"
	"sync"
)

// Metered returns a reader of the same journal that tells progress, one call at a time, how many
// stored bytes it has read of an expected total.
func (r *Reader) Metered(total uint64, progress func(done, total uint64)) *Reader {
	return NewReader(&meter{Contents: r.Contents, total: total, progress: progress}, r.markFile, r.log)
}

type meter struct {
	Contents
	progress func(done, total uint64)

	mutex       sync.Mutex
	done, total uint64
}

func (m *meter) count(data []byte, err error) ([]byte, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.done += uint64(len(data))
	m.progress(m.done, max(m.done, m.total))
	return data, err
}

func (m *meter) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	return m.count(m.Contents.Load(ctx, sequence))
}

func (m *meter) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	return m.count(m.Contents.Part(ctx, snapshot, part))
}

func (m *meter) Scan(ctx context.Context, span Span, each func(uint64, []byte) bool) error {
	return m.Contents.Scan(ctx, span, func(sequence uint64, record []byte) bool {
		_, _ = m.count(record, nil)
		return each(sequence, record)
	})
}

package simulation

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/parley/parley/persistence"
)

// disk is a faultless store. It keeps trimmed records too, for the witness.
type disk struct {
	records   [][]byte
	trimmed   uint64
	snapshots map[string]map[int][]byte
	// maxBytes is small, so that records are cut and snapshots have parts.
	maxBytes int
}

func (d *disk) extent() persistence.Extent {
	extent := persistence.Extent{First: d.trimmed + 1, Last: uint64(len(d.records))}
	for _, record := range d.records[d.trimmed:] {
		extent.Bytes += uint64(len(record))
	}
	return extent
}

func (d *disk) load(sequence uint64) ([]byte, error) {
	if sequence <= d.trimmed || sequence > uint64(len(d.records)) {
		return nil, persistence.ErrAbsent
	}
	return d.records[sequence-1], nil
}

// storage is a disk as one process reaches it. Only the scheduler touches the disk.
type storage struct {
	*disk
	// reach has the scheduler run an effect: once, never, late or twice. It returns the answer, if one comes.
	reach func(ctx context.Context, what string, effect func() answer) answer
}

// faultless returns a reader that the scheduler itself can use.
func (d *disk) faultless() *persistence.Reader {
	atOnce := func(_ context.Context, _ string, effect func() answer) answer { return effect() }
	return persistence.NewReader(storage{d, atOnce}, "", quiet)
}

type answer struct {
	data   [][]byte
	names  []string
	extent persistence.Extent
	err    error
}

func (a answer) one() ([]byte, error) {
	if a.err != nil {
		return nil, a.err
	}
	return a.data[0], nil
}

func (s storage) MaxBytes() int { return s.maxBytes }

func (s storage) Extent(ctx context.Context) (persistence.Extent, error) {
	got := s.reach(ctx, "extent", func() answer { return answer{extent: s.extent()} })
	return got.extent, got.err
}

func (s storage) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	return s.reach(ctx, "load", func() answer {
		record, err := s.load(sequence)
		return answer{data: [][]byte{record}, err: err}
	}).one()
}

func (s storage) Scan(ctx context.Context, span persistence.Span, each func(uint64, []byte) bool) error {
	got := s.reach(ctx, "scan", func() answer {
		first := max(span.First, s.trimmed+1)
		return answer{data: s.records[first-1 : max(first-1, span.Last)], extent: persistence.Extent{First: first}}
	})
	for i, record := range got.data {
		if !each(got.extent.First+uint64(i), record) {
			break
		}
	}
	return got.err
}

func (s storage) SnapshotNames(ctx context.Context) ([]string, error) {
	got := s.reach(ctx, "list", func() answer { return answer{names: slices.Sorted(maps.Keys(s.snapshots))} })
	return got.names, got.err
}

func (s storage) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	return s.reach(ctx, "part", func() answer {
		if data := s.snapshots[snapshot][part]; data != nil {
			return answer{data: [][]byte{data}}
		}
		return answer{err: persistence.ErrAbsent}
	}).one()
}

func (s storage) Append(ctx context.Context, sequence uint64, record []byte) error {
	record = bytes.Clone(record)
	return s.reach(ctx, "append", func() answer {
		if sequence != uint64(len(s.records))+1 {
			return answer{err: persistence.ErrWrongSequence}
		}
		s.records = append(s.records, record)
		return answer{}
	}).err
}

func (s storage) Trim(ctx context.Context, first uint64) error {
	return s.reach(ctx, "trim", func() answer {
		s.trimmed = max(s.trimmed, first-1)
		return answer{}
	}).err
}

func (s storage) PutPart(ctx context.Context, snapshot string, part int, data []byte) error {
	data = bytes.Clone(data)
	return s.reach(ctx, "put", func() answer {
		if s.snapshots[snapshot] == nil {
			s.snapshots[snapshot] = map[int][]byte{}
		}
		s.snapshots[snapshot][part] = data
		return answer{}
	}).err
}

func (s storage) DeleteSnapshot(ctx context.Context, snapshot string) error {
	return s.reach(ctx, "delete snapshot", func() answer {
		delete(s.snapshots, snapshot)
		return answer{}
	}).err
}

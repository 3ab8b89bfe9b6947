package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

const (
	// keptScans is how many indexes that were made by reading records are kept.
	keptScans = 2
	// scanTermBytes bounds the terms of one. Its further stretches have none, and so are always read.
	scanTermBytes = 8 << 20
)

// detail tells whether a reader of stretches looks at their terms.
type detail bool

const withTerms, withoutTerms detail = true, false

// eachStretch passes on a segment's index, oldest first: what is stored of it, and then what is found
// by reading the remaining records. It holds only a page at a time, as an index grows with the state.
func (sr *search) eachStretch(ctx context.Context, s segment, wanted detail, each func(*events.Stretch) error) error {
	chain := stretchChain{segment: s, covered: s.after.Sequence, each: func(stretch *events.Stretch) error {
		sr.secrets.note(stretch)
		return each(stretch)
	}}
	if err := sr.readStoredIndex(ctx, &chain, wanted); err != nil {
		return err
	}
	rest := []*events.Stretch{chain.held}
	if chain.covered != s.last || chain.held == nil {
		after := s.after
		if chain.held != nil {
			after = index.Start(chain.held)
		}
		var err error
		rest, err = sr.scanIndex(ctx, after, s.last)
		if err != nil {
			return err
		}
	}
	for _, stretch := range rest {
		if err := chain.each(stretch); err != nil {
			return err
		}
	}
	sr.secrets.noteAll(s)
	return nil
}

// stretchChain passes on the stored stretches that follow each other without a gap.
type stretchChain struct {
	segment
	each func(*events.Stretch) error
	// covered is the sequence up to which they reach.
	covered uint64
	// held is the last, and has not been passed on: only its start is a place from which to read on.
	held *events.Stretch
}

func (c *stretchChain) add(page [][]byte) error {
	for _, encoded := range page {
		next := &events.Stretch{}
		if next.UnmarshalVT(encoded) != nil || next.AfterSequence != c.covered || next.LastSequence > c.last {
			continue
		}
		if c.held != nil {
			if err := c.each(c.held); err != nil {
				return err
			}
		}
		c.held = next
		c.covered = next.LastSequence
	}
	return nil
}

// readStoredIndex stops without an error where an index is damaged or cannot be had.
func (sr *search) readStoredIndex(ctx context.Context, chain *stretchChain, wanted detail) error {
	if chain.snapshot != nil {
		for part := range chain.snapshot.Parts(persistence.Index) {
			page, err := sr.picker.ReadPart(ctx, chain.snapshot, part)
			if errors.Is(err, persistence.ErrBadSnapshot) {
				return nil
			}
			if err := cmp.Or(err, chain.add(page)); err != nil {
				return err
			}
		}
		return nil
	}
	for chain.covered < chain.last {
		before := chain.covered
		page, _ := sr.reader.IndexAfter(ctx, before, wanted == withoutTerms) // The records tell the same.
		if err := chain.add(page); err != nil || chain.covered == before {
			return err
		}
	}
	return nil
}

// scan is an index that is made by reading records.
type scan struct {
	index.Tail
	// termBytes are those of its first sealed stretches.
	termBytes, sealed int
}

// scanIndex reads what it has not read before of the records from after a place to a sequence.
func (sr *search) scanIndex(ctx context.Context, after persistence.Cursor, last uint64) ([]*events.Stretch, error) {
	if err := sr.indexing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer sr.indexing.Release(1)
	s := sr.scanned[after.Sequence]
	if s == nil {
		for len(sr.scanned) >= keptScans {
			delete(sr.scanned, slices.Min(slices.Collect(maps.Keys(sr.scanned))))
		}
		s = &scan{}
		s.End = after
		sr.scanned[after.Sequence] = s
	}
	from := s.End.Sequence
	err := sr.read(ctx, s.End, last, func(record rebuild.Decoded) error {
		s.Add(record.Entries, record.Bytes, record.End)
		s.limitTerms(len(s.Stretches) - 1)
		progress(ctx, record.End.Sequence-from, last-from)
		return nil
	})
	s.Seal()
	s.limitTerms(len(s.Stretches))
	// Another question may have seen more records than this one.
	count, _ := slices.BinarySearchFunc(s.Stretches, last, func(stretch *events.Stretch, last uint64) int {
		return cmp.Compare(stretch.AfterSequence, last)
	})
	return s.Stretches[:count:count], err
}

func (s *scan) limitTerms(sealed int) {
	for ; s.sealed < sealed; s.sealed++ {
		s.termBytes += len(s.Stretches[s.sealed].Terms)
		if s.termBytes > scanTermBytes {
			s.Stretches[s.sealed].Terms = nil
		}
	}
}

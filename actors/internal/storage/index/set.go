package index

import (
	"encoding/binary"

	"github.com/parley/parley/messages/events"
)

// maxSetTerms bounds the memory of a [Set]. With so many, nearly every stretch has one by chance.
const maxSetTerms = 1 << 16

// Set is the terms that a search looks for. A set that grows too large matches every term. The zero value is empty.
type Set struct {
	// maybe is a bit filter, which spares most terms of an index the look-up in the map.
	maybe [1 << 12]uint64
	terms map[Term]bool
}

func (s *Set) bit(term Term) (word *uint64, mask uint64) {
	return &s.maybe[term/64%Term(len(s.maybe))], 1 << (term % 64)
}

func (s *Set) overflows() bool { return len(s.terms) >= maxSetTerms }

// Add puts a term in.
func (s *Set) Add(term Term) {
	if s.terms == nil {
		s.terms = map[Term]bool{}
	}
	if !s.overflows() {
		word, mask := s.bit(term)
		*word |= mask
		s.terms[term] = true
	}
}

// Has reports whether a term may have been added.
func (s *Set) Has(term Term) bool { return s.overflows() || s.terms[term] }

// AnyIn reports whether the terms of a stretch or a summary have one of the set's.
func (s *Set) AnyIn(terms []byte) bool {
	if s.overflows() {
		return true
	}
	for ; len(terms) >= 4; terms = terms[4:] {
		term := Term(binary.LittleEndian.Uint32(terms))
		if word, mask := s.bit(term); *word&mask != 0 && s.terms[term] {
			return true
		}
	}
	return false
}

// Outline returns a stretch without its terms, which are most of its size.
func Outline(s *events.Stretch) *events.Stretch {
	return &events.Stretch{
		AfterSequence: s.AfterSequence, AfterPosition: s.AfterPosition, AfterEpoch: s.AfterEpoch,
		AfterChecksum: s.AfterChecksum, LastSequence: s.LastSequence, LastPosition: s.LastPosition,
		LastTime: s.LastTime, Secrets: s.Secrets, SetsClockBack: s.SetsClockBack,
	}
}

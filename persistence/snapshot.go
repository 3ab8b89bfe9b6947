package persistence

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// Snapshot describes a broker's whole state at the end of one record.
type Snapshot struct {
	// Name starts with the record's sequence, so names sort by age.
	Name   string
	Cursor Cursor
	// Time is that of its last entry, and Taken when it was made.
	Time, Taken time.Time
	// Bytes is the room that it takes.
	Bytes uint64
	// Note is what [Draft.Note] gave. Formats 1 and 2 have none.
	Note string
	// parts counts those of each section.
	parts [sections]int
	// summaryParts lists the parts of the state's section that hold summaries, and no state. They
	// stand among the others so that a writer need not keep them until the end.
	summaryParts []int
}

// Section is one of the lists of opaque entries that a snapshot holds.
type Section int

const (
	// State rebuilds the broker.
	State Section = iota
	// Index tells what the records since the snapshot before are about.
	Index
	sections
)

const (
	// partBytes is how many bytes of entries make a part, give or take the last entry.
	partBytes     = 1 << 20
	manifestPart  = 0
	manifestBytes = cursorBytes + 3*8 + 4*int(sections)
)

// span returns the parts of a section: from first, and before end.
func (s *Snapshot) span(section Section) (first, end int) {
	end = 1
	for _, count := range s.parts[:section+1] {
		first, end = end, end+count
	}
	return first, end
}

// Parts returns the numbers of those that hold a section's entries.
func (s *Snapshot) Parts(section Section) iter.Seq[int] {
	return func(yield func(int) bool) {
		for part, end := s.span(section); part < end; part++ {
			if _, isSummary := slices.BinarySearch(s.summaryParts, part); !isSummary && !yield(part) {
				return
			}
		}
	}
}

// HasIndex tells whether any record lies between the snapshot and the one before.
func (s *Snapshot) HasIndex() bool { return s.parts[Index] > 0 }

func (s *Snapshot) partCount() int {
	_, end := s.span(sections - 1)
	return end
}

// partHeader ties a part to its place, so that one from elsewhere is noticed.
func partHeader(name string, part int) []byte {
	return binary.LittleEndian.AppendUint32(appendEntry([]byte{formatVersion}, []byte(name)), uint32(part))
}

func sealPart(name string, part int, content []byte) []byte {
	sealed, _ := seal(append(partHeader(name, part), content...))
	return sealed
}

func unsealPart(name string, part int, sealed []byte) ([]byte, error) {
	data, _, intact := unseal(sealed)
	header := partHeader(name, part)
	switch {
	case !intact:
		return nil, badPart(name, part, errors.New("its checksum is wrong"))
	case !isKnownFormat(data[0]):
		return nil, fmt.Errorf("snapshot %s: %w %d", name, ErrUnknownFormat, data[0])
	case len(data) < len(header) || string(data[1:len(header)]) != string(header[1:]):
		return nil, badPart(name, part, errors.New("it belongs elsewhere"))
	}
	return data[len(header):], nil
}

func badPart(name string, part int, problem error) error {
	return fmt.Errorf("%w %s: part %d: %w", ErrBadSnapshot, name, part, problem)
}

func (s *Snapshot) encodeManifest() []byte {
	data := appendCursor(nil, s.Cursor)
	for _, number := range []uint64{uint64(s.Time.UnixNano()), uint64(s.Taken.UnixNano()), s.Bytes} {
		data = binary.LittleEndian.AppendUint64(data, number)
	}
	for _, count := range s.parts {
		data = binary.LittleEndian.AppendUint32(data, uint32(count))
	}
	if s.Note == "" && len(s.summaryParts) == 0 {
		return data
	}
	data = appendEntry(data, []byte(s.Note))
	for _, part := range s.summaryParts {
		data = binary.AppendUvarint(data, uint64(part))
	}
	return data
}

func decodeManifest(name string, data []byte) (*Snapshot, error) {
	if len(data) < manifestBytes {
		return nil, badPart(name, manifestPart, errors.New("its length is wrong"))
	}
	number := func(index int) uint64 { return binary.LittleEndian.Uint64(data[cursorBytes+8*index:]) }
	s := &Snapshot{
		Name: name, Cursor: decodeCursor(data), Bytes: number(2),
		Time: time.Unix(0, int64(number(0))).UTC(), Taken: time.Unix(0, int64(number(1))).UTC(),
	}
	for section := range s.parts {
		s.parts[section] = int(binary.LittleEndian.Uint32(data[cursorBytes+3*8+4*section:]))
	}
	rest := fields{rest: data[manifestBytes:]}
	if len(rest.rest) > 0 {
		s.Note = rest.text()
	}
	for len(rest.rest) > 0 && !rest.bad {
		s.summaryParts = append(s.summaryParts, int(rest.number()))
	}
	if rest.bad || !slices.IsSorted(s.summaryParts) || !bytes.Equal(s.encodeManifest(), data) {
		return nil, badPart(name, manifestPart, errors.New("its end is malformed"))
	}
	return s, nil
}

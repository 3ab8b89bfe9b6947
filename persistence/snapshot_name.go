package persistence

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// streamLetters name the two streams that snapshots take turns in. JetStream cuts a file at its first
// bad byte, so neighbours in one stream could be lost together.
const streamLetters = "AB"

// nameFields are what a snapshot's name tells, even if nothing else is left of it.
type nameFields struct {
	// sequence is that of the record at which it stands.
	sequence uint64
	// number is one more than that of the whole snapshot before, so an unfinished one does not use it up.
	number uint64
}

func (f nameFields) newName() string {
	return fmt.Sprintf("%020d-%010d-%08x-%c", f.sequence, f.number, rand.Uint32(), streamLetters[f.number%2])
}

func parseName(name string) (f nameFields) {
	_, _ = fmt.Sscanf(name, "%d-%d-", &f.sequence, &f.number) // A foreign name reads as the oldest.
	return f
}

// parityOf returns that of a snapshot's number, which picks its stream.
func parityOf(name string) int {
	if strings.HasSuffix(name, streamLetters[1:]) {
		return 1
	}
	return 0
}

// SharesFiles tells whether one bad byte could cost both snapshots.
func (s *Snapshot) SharesFiles(other *Snapshot) bool {
	return parityOf(s.Name) == parityOf(other.Name)
}

// WasFinished tells whether the whole snapshots show that a broken one had a manifest, and belongs
// to the history that starts at record first. If not, a crash may have left it or brought it back.
func WasFinished(broken string, whole []*Snapshot, first uint64) bool {
	own := parseName(broken)
	next := slices.IndexFunc(whole, func(s *Snapshot) bool { return parseName(s.Name).number >= own.number })
	return own.sequence >= first && next >= 0 && parseName(whole[next].Name).number > own.number
}

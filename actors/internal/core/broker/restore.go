package broker

import (
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Leap picks the numbers from which a history goes on when what came after it may be lost.
type Leap struct {
	// Now is the host's time.
	Now time.Time
	// Random is drawn at random.
	Random uint32
}

// Past returns a number above any to which a lost history can have raised a counter from last.
//
// That is the present microsecond: nothing counts so fast, it owes nothing to the clock of the
// backup, and JavaScript can still hold it. If the clock is plainly wrong, or was at an earlier
// restore, a long random step takes its place, so that two restores of one backup still differ.
func (l Leap) Past(last uint64) uint64 {
	const (
		// The start of 2026. A clock that shows less is wrong.
		earliest = 1_767_225_600_000_000
		// Some months of a broker at full speed.
		longStep = 1 << 40
	)
	floor := max(last, earliest)
	if now := l.Now.UnixMicro(); now > int64(floor) {
		return uint64(now)
	}
	return floor + longStep + uint64(l.Random)*(longStep>>32)
}

// Restored returns the entry with which a history goes on from this state, when what came after it
// may be lost. No version, dialog or message number of the lost part is given out again.
func (b *Broker) Restored(from string, leap Leap) *events.Entry {
	restored := &events.Restored{From: from, Position: b.Position() + 1}
	restored.VersionOffset = leap.Past(b.Position()+b.change.VersionOffset) - b.Position()
	event := &events.Event{Fact: &events.Event_Restored{Restored: restored}}
	return &events.Entry{
		Time:        max(b.now, leap.Now.UnixNano()),
		Cause:       &events.Cause{Verb: string(messages.VerbRestore)},
		Events:      append([]*events.Event{event}, b.restoredLinks(leap)...),
		LastDialog:  leap.Past(b.progress.Get().dialog),
		LastMessage: leap.Past(b.progress.Get().message),
	}
}

// PositionOf returns the position of the entry that gave out a version.
func (b *Broker) PositionOf(version uint64) uint64 {
	for _, restored := range slices.Backward(b.progress.Get().restores) {
		if version >= restored.Position+restored.VersionOffset {
			return version - restored.VersionOffset
		}
	}
	return version
}

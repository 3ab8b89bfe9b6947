package worker

import (
	"maps"
	"sync"
	"time"

	"github.com/parley/parley/messages"
)

// setbackMemory is how long a message is remembered once it is due to come again.
const setbackMemory = 2 * time.Minute

// setbacks is shared by the workers of a process, so that one drain goes on where the last ended.
// No two messages have the same id, whatever their brokers.
var setbacks setbackTable

// setbackTable counts how often a message has been let go with no attempt counted.
type setbackTable struct {
	mutex   sync.Mutex
	entries map[setbackID]setback
	sweepAt time.Time
}

type setbackKind int

const (
	declined setbackKind = iota
	conflicted
	lockedOut
	ranAgain
)

// setbackID has the attempt, so that the count begins anew with each.
type setbackID struct {
	kind setbackKind
	// A broker that is yet to be upgraded gives no ids, which leaves the group.
	group, message string
	attempt        int
}

type setback struct {
	count int
	// since is the time of the first one's turn.
	since    time.Time
	forgetAt time.Time
}

func setbackOf(tx *Tx, kind setbackKind) setbackID {
	first := &tx.Delivery.Messages[0]
	return setbackID{kind, tx.Group(), first.ID, first.Attempt}
}

// add counts one more for a turn's message.
func (t *setbackTable) add(tx *Tx, kind setbackKind) setback {
	now := time.Now()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if now.After(t.sweepAt) {
		maps.DeleteFunc(t.entries, func(_ setbackID, old setback) bool { return now.After(old.forgetAt) })
		t.sweepAt = now.Add(setbackMemory)
	}
	id := setbackOf(tx, kind)
	entry, found := t.entries[id]
	if !found {
		entry.since = tx.time
	}
	entry.count++
	entry.forgetAt = now.Add(setbackMemory)
	if tx.Delivery.Rated {
		entry.forgetAt = entry.forgetAt.Add(time.Duration(messages.MaxRateSpan))
	}
	put(&t.entries, id, entry)
	return entry
}

// prolong remembers a turn's message through a delay.
func (t *setbackTable) prolong(tx *Tx, kind setbackKind, delay time.Duration) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	id := setbackOf(tx, kind)
	entry := t.entries[id]
	entry.forgetAt = entry.forgetAt.Add(delay)
	t.entries[id] = entry
}

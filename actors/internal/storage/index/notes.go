package index

import (
	"cmp"
	"maps"

	"github.com/parley/parley/messages/events"
)

// Notes is what a [Tail] needs to know of one record's entries, so that those need not be kept until it
// is stored. The zero value is for a record without any.
type Notes struct {
	found               termCollector
	events              int
	firstTime, lastTime int64
	secrets             map[uint64]uint64
	setsClockBack       bool
}

// Add takes in the next entry.
func (n *Notes) Add(entry *events.Entry) {
	n.firstTime = cmp.Or(n.firstTime, entry.Time)
	n.lastTime = entry.Time
	n.events += len(entry.Events)
	n.found.addEntry(entry)
	for _, event := range entry.Events {
		if event.GetClockSetBack() != nil {
			n.setsClockBack = true
		}
		if set := event.GetKeySet(); set.GetSecret() {
			n.secrets = withSecrets(n.secrets, map[uint64]uint64{Secret(event.Name, set.Key): set.Version})
		}
	}
}

// Join takes in the notes on the entries that follow.
func (n *Notes) Join(later *Notes) {
	n.firstTime = cmp.Or(n.firstTime, later.firstTime)
	n.lastTime = cmp.Or(later.lastTime, n.lastTime)
	n.events += later.events
	n.found.terms = append(n.found.terms, later.found.terms...)
	n.secrets = withSecrets(n.secrets, later.secrets)
	n.setsClockBack = n.setsClockBack || later.setsClockBack
}

// Reset empties the notes, and keeps their memory.
func (n *Notes) Reset() {
	n.found.reset()
	*n = Notes{found: n.found}
}

// withSecrets adds later secrets to those known. Most records have none, and then need no map.
func withSecrets(known, later map[uint64]uint64) map[uint64]uint64 {
	if known == nil && len(later) > 0 {
		known = map[uint64]uint64{}
	}
	maps.Copy(known, later)
	return known
}

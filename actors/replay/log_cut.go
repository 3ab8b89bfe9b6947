package replay

import (
	"slices"

	"github.com/parley/parley/messages/events"
)

// rank counts the conditions that an event meets. A filter can pick an entry although no event meets all.
func (m *matcher) rank(event *events.Event) (met int) {
	conditions := [...]bool{m.aboutDialog(event), m.aboutPlace(event), m.aboutKey(event), m.aboutHeaders(event)}
	for _, meets := range conditions {
		if meets {
			met++
		}
	}
	return met
}

// cutShort leaves an entry that has too many facts with the first of those that meet the filter best.
// described has the event of each fact.
func (m *matcher) cutShort(entry *Entry, described []*events.Event, most int) {
	if most <= 0 || len(entry.Facts) <= most {
		return
	}
	ranks := make([]int, len(described))
	for i, event := range described {
		ranks[i] = m.rank(event)
	}
	best := slices.Max(ranks)
	var kept []Fact
	for i, fact := range entry.Facts {
		if ranks[i] == best && len(kept) < most {
			kept = append(kept, fact)
		}
	}
	entry.MoreFacts = true
	entry.LeftOut = len(entry.Facts) - len(kept)
	entry.Facts = kept
}

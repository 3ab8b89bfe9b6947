package replay

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// eventFilter picks the events that rebuild a subject, and tells where to look for them.
//
// Most events name their group or key, and depend only on earlier ones that name the same. Three kinds
// do not: an endpoint brings its messages along when it moves, unread messages that were set aside are
// known by their endpoint, and the removal of a dead letter names only its id.
type eventFilter struct {
	subject
	terms index.Set
	// sorted holds the subject's endpoints.
	sorted []events.EndpointID
	// left holds the endpoints that have left the subject's group. They are followed, as they may come back.
	left map[events.EndpointID]bool
	// joined are the endpoints that have joined the group, and whose earlier events were not picked. Once there
	// is one the state is wrong, and has to be rebuilt for a subject that includes them.
	joined map[events.EndpointID]bool
	// closed is the endpoint whose close was picked last, and aside holds those whose messages were set aside.
	closed events.EndpointID
	aside  map[events.EndpointID]bool
	// letters has a term for each message that may have become a dead letter, if hasLetters.
	letters    index.Set
	hasLetters bool
}

func newEventFilter(of subject) *eventFilter {
	f := &eventFilter{
		subject: of, sorted: slices.Sorted(maps.Keys(of.endpoints)),
		left: map[events.EndpointID]bool{}, joined: map[events.EndpointID]bool{},
		aside: map[events.EndpointID]bool{},
	}
	f.terms.Add(index.Setting())
	if of.group != "" {
		f.terms.Add(index.Group(of.group))
	} else if of.service != "" {
		f.terms.Add(index.Name(of.service))
	}
	for id := range of.endpoints {
		f.terms.Add(index.Dialog(id.Dialog()))
	}
	for key := range of.keys {
		if key.key == "" {
			f.terms.Add(index.Name(key.scope))
		} else {
			f.terms.Add(index.Key(key.key))
		}
	}
	return f
}

func (f *eventFilter) wantsStretch(stretch *events.Stretch) bool {
	// The name of the global scope is empty, and so is no term of a stretch.
	return f.keys[scopedKey{}] || f.terms.AnyIn(stretch.Terms) || f.hasLetters && f.letters.AnyIn(stretch.Terms)
}

func (f *eventFilter) wantsSummary(summary *events.Summary) bool {
	next, _ := slices.BinarySearch(f.sorted, events.EndpointID(summary.FirstEndpoint))
	return next < len(f.sorted) && uint64(f.sorted[next]) <= summary.LastEndpoint || f.terms.AnyIn(summary.Terms)
}

// isOwn reports whether an event is of one of the subject's groups.
func (f *eventFilter) isOwn(event *skimmedEvent) bool {
	return string(event.name) == f.service && (f.group == "" || string(event.group) == f.group)
}

// pruneSkimmed spares the decoding of receipts and of other groups' events, which [eventFilter.prune] would take out.
// While an endpoint is followed, it may be in any group.
func (f *eventFilter) pruneSkimmed(entry *skimmedEntry) {
	followsAny := len(f.endpoints)+len(f.left) > 0
	kept := entry.events[:0]
	for i := range entry.events {
		event := &entry.events[i]
		isOthers := len(event.group) > 0 && !followsAny && !f.isOwn(event)
		if isOthers || event.kind == eventRequestRemembered {
			continue
		}
		kept = append(kept, *event)
		followsAny = followsAny || event.kind == eventEndpointLeft
	}
	entry.events = kept
}

// prune takes out of an entry the events that are about something else. isLetter tells whether the
// state has a dead letter.
func (f *eventFilter) prune(entry *events.Entry, isLetter func(id uint64) bool) {
	if f.whole {
		return
	}
	entry.Events = slices.DeleteFunc(entry.Events, func(event *events.Event) bool {
		if removed := event.GetDeadLetterRemoved(); removed != nil {
			return !f.hasLetters || !f.letters.Has(index.Letter(removed.Id)) || !isLetter(removed.Id)
		}
		if !f.picks(event) {
			return true
		}
		f.follow(event)
		return false
	})
	dropUnusedBodies(entry)
}

// dropUnusedBodies keeps the state from counting them against its cache.
func dropUnusedBodies(entry *events.Entry) {
	if len(entry.Events) == 0 {
		entry.Bodies = nil
		return
	}
	used := make([][]byte, len(entry.Bodies))
	for _, event := range entry.Events {
		if field := event.BodyField(); field != nil && *field != 0 {
			used[*field-1] = entry.Body(*field)
		}
	}
	entry.Bodies = used
}

func (f *eventFilter) picks(event *events.Event) bool {
	switch {
	case event.GetUnreadCleared() != nil:
		return f.aside[event.Endpoint()]
	case event.GetUnreadSetAside() != nil && event.Endpoint() == f.closed:
		return true
	case event.Death() != nil:
		return f.hasPlace(event.Place())
	case event.Group != "":
		return f.hasPlace(event.Name, event.Group) || f.follows(event.Endpoint())
	case event.Key() != "":
		return f.hasKey(event.Name, event.Key())
	default:
		// The broker refuses an event that it does not know.
		return event.IsSetting() || event.Fact == nil
	}
}

func (f *eventFilter) follows(id events.EndpointID) bool {
	return id != 0 && (f.endpoints[id] || f.left[id])
}

// follow notes what a picked event makes it necessary to look for.
func (f *eventFilter) follow(event *events.Event) {
	if id := max(event.Message().GetId(), event.GetDelayEnded().GetId()); id != 0 {
		f.letters.Add(index.Letter(id))
	}
	id := event.Endpoint()
	f.hasLetters = f.hasLetters || event.Death() != nil
	switch {
	case event.GetEndpointClosed() != nil:
		f.closed = id
	case event.GetUnreadSetAside() != nil:
		f.aside[id] = true
		f.terms.Add(index.Dialog(id.Dialog()))
	case f.group == "" || f.follows(id):
		// An endpoint moves only within its service.
	case event.GetEndpointLeft() != nil:
		f.left[id] = true
		f.terms.Add(index.Dialog(id.Dialog()))
	case event.GetEndpointJoined() != nil:
		f.joined[id] = true
	}
}

package replay

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// sieve picks the events that rebuild a subject, and tells where to look for them.
//
// Most events name their group or key, and depend only on earlier ones that name the same. Three kinds
// do not: an endpoint brings its messages along when it moves, unread messages that were set aside are
// known by their endpoint, and the removal of a dead letter names only its id.
type sieve struct {
	subject
	terms index.Set
	// sorted holds the subject's endpoints.
	sorted []events.EndpointID
	// left holds the endpoints that have left the subject's group. They are followed, as they may come back.
	left map[events.EndpointID]bool
	// strangers are the endpoints that have joined the group, and whose earlier events were not picked. Once there
	// is one the state is wrong, and has to be rebuilt for a subject that includes them.
	strangers map[events.EndpointID]bool
	// closed is the endpoint whose close was picked last, and aside holds those whose messages were set aside.
	closed events.EndpointID
	aside  map[events.EndpointID]bool
	// letters has a term for each message that may have become a dead letter, if hasLetters.
	letters    index.Set
	hasLetters bool
}

func newSieve(of subject) *sieve {
	s := &sieve{
		subject: of, sorted: slices.Sorted(maps.Keys(of.endpoints)),
		left: map[events.EndpointID]bool{}, strangers: map[events.EndpointID]bool{},
		aside: map[events.EndpointID]bool{},
	}
	s.terms.Add(index.Setting())
	if of.group != "" {
		s.terms.Add(index.Group(of.group))
	} else if of.service != "" {
		s.terms.Add(index.Name(of.service))
	}
	for id := range of.endpoints {
		s.terms.Add(index.Dialog(id.Dialog()))
	}
	for key := range of.keys {
		if key.key == "" {
			s.terms.Add(index.Name(key.scope))
		} else {
			s.terms.Add(index.Key(key.key))
		}
	}
	return s
}

func (s *sieve) wantsStretch(stretch *events.Stretch) bool {
	// The name of the global scope is empty, and so is no term of a stretch.
	return s.keys[scopedKey{}] || s.terms.AnyIn(stretch.Terms) || s.hasLetters && s.letters.AnyIn(stretch.Terms)
}

func (s *sieve) wantsSummary(summary *events.Summary) bool {
	next, _ := slices.BinarySearch(s.sorted, events.EndpointID(summary.FirstEndpoint))
	return next < len(s.sorted) && uint64(s.sorted[next]) <= summary.LastEndpoint || s.terms.AnyIn(summary.Terms)
}

// sift takes out of an entry the events that are about something else. isLetter tells whether the
// state has a dead letter.
func (s *sieve) sift(entry *events.Entry, isLetter func(id uint64) bool) {
	if s.whole {
		return
	}
	entry.Events = slices.DeleteFunc(entry.Events, func(event *events.Event) bool {
		if removed := event.GetDeadLetterRemoved(); removed != nil {
			return !s.hasLetters || !s.letters.Has(index.Letter(removed.Id)) || !isLetter(removed.Id)
		}
		if !s.picks(event) {
			return true
		}
		s.follow(event)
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

func (s *sieve) picks(event *events.Event) bool {
	switch {
	case event.GetUnreadCleared() != nil:
		return s.aside[event.Endpoint()]
	case event.GetUnreadSetAside() != nil && event.Endpoint() == s.closed:
		return true
	case event.Death() != nil:
		return s.hasPlace(event.Place())
	case event.Group != "":
		return s.hasPlace(event.Name, event.Group) || s.follows(event.Endpoint())
	case event.Key() != "":
		return s.hasKey(event.Name, event.Key())
	default:
		// The broker refuses an event that it does not know.
		return event.IsSetting() || event.Fact == nil
	}
}

func (s *sieve) follows(id events.EndpointID) bool { return id != 0 && (s.endpoints[id] || s.left[id]) }

// follow notes what a picked event makes it necessary to look for.
func (s *sieve) follow(event *events.Event) {
	if id := max(event.Message().GetId(), event.GetDelayEnded().GetId()); id != 0 {
		s.letters.Add(index.Letter(id))
	}
	id := event.Endpoint()
	s.hasLetters = s.hasLetters || event.Death() != nil
	switch {
	case event.GetEndpointClosed() != nil:
		s.closed = id
	case event.GetUnreadSetAside() != nil:
		s.aside[id] = true
		s.terms.Add(index.Dialog(id.Dialog()))
	case s.group == "" || s.follows(id):
		// An endpoint moves only within its service.
	case event.GetEndpointLeft() != nil:
		s.left[id] = true
		s.terms.Add(index.Dialog(id.Dialog()))
	case event.GetEndpointJoined() != nil:
		s.strangers[id] = true
	}
}

package replay

import (
	"maps"

	"github.com/parley/parley/messages/events"
)

// subject is the part of the state that a question is about. The catalog and the other settings
// belong to every subject, and the zero value has nothing else.
type subject struct {
	whole bool
	// service picks all of its groups and dead letters or, with group, those of that one.
	service, group string
	// frontOnly tells that the group's messages and endpoints are only counted beyond the first [messages.DefaultPage].
	frontOnly bool
	// endpoints are picked in whatever group they are.
	endpoints map[events.EndpointID]bool
	// keys has an empty key for all of a scope.
	keys map[scopedKey]bool
}

// scopedKey is a key of a [Scope].
type scopedKey struct{ scope, key string }

var wholeState = subject{whole: true}

// placeSubject returns the groups and dead letters that a listing with these filters can show.
func placeSubject(service, group string) subject {
	if service == "" {
		return wholeState
	}
	return subject{service: service, group: group}
}

// frontSubject is [placeSubject] for a question that looks no further into a group than its first page.
func frontSubject(service, group string) subject {
	of := placeSubject(service, group)
	of.frontOnly = of.group != ""
	return of
}

func keySubject(scope, key string) subject {
	return subject{keys: map[scopedKey]bool{{scope, key}: true}}
}

// dialogSubject returns both sides of some dialogs.
func dialogSubject(ids ...string) subject {
	s := subject{endpoints: map[events.EndpointID]bool{}}
	for _, id := range ids {
		initiator := events.InitiatorOf(events.ParseDialog(id))
		s.endpoints[initiator] = true
		s.endpoints[initiator.Peer()] = true
	}
	return s
}

// isWide reports whether it has a whole service or scope, which may take long to rebuild.
func (s subject) isWide() bool {
	for key := range s.keys {
		if key.key == "" {
			return true
		}
	}
	return s.whole || s.service != "" && s.group == ""
}

func (s subject) hasPlace(service, group string) bool {
	return s.service != "" && s.service == service && matches(s.group, group)
}

func (s subject) hasKey(scope, key string) bool {
	return s.keys[scopedKey{scope, key}] || s.keys[scopedKey{scope, ""}]
}

// covers reports whether it has all of another.
func (s subject) covers(other subject) bool {
	if s.whole || other.whole {
		return s.whole
	}
	for id := range other.endpoints {
		if !s.endpoints[id] {
			return false
		}
	}
	for key := range other.keys {
		if !s.hasKey(key.scope, key.key) {
			return false
		}
	}
	return other.service == "" || s.hasPlace(other.service, other.group)
}

// with returns a subject that has some more endpoints.
func (s subject) with(endpoints map[events.EndpointID]bool) subject {
	all := map[events.EndpointID]bool{}
	maps.Copy(all, s.endpoints)
	maps.Copy(all, endpoints)
	s.endpoints = all
	return s
}

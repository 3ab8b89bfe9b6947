package scope

import (
	"fmt"

	"github.com/parley/parley/actors/internal/content"
	"github.com/parley/parley/actors/internal/table"
	"github.com/parley/parley/messages/events"
)

// Command is a message to a scope. The fields after a blank line are the scope's answer.
type Command interface {
	run(s *scope)
}

// scope is an active scope actor.
type scope struct {
	*Scopes
	name string
}

func (s *scope) Activate(name string) { s.name = name }

func (s *scope) Run(command Command) { command.run(s) }

// Apply replays a stored event.
type Apply struct {
	Event *events.Event
}

func (a *Apply) run(s *scope) { s.apply(a.Event) }

func (s *scope) emit(event *events.Event) {
	event.Name = s.name
	s.holdings.Change.Add(event)
	s.apply(event)
}

func (s *scope) apply(event *events.Event) {
	clock := s.holdings.Clock
	switch fact := event.Fact.(type) {
	case *events.Event_KeySet:
		set := fact.KeySet
		value := s.holdings.Hold(set.Body, s.account())
		s.replace(set.Key, &key{value, set.Version, clock.Deadline(set.ExpiresAt), set.Secret})
	case *events.Event_KeyExtended:
		extended := fact.KeyExtended
		value := s.holdings.Share(s.keys.Get(s.keyOf(extended.Key)).value, s.account())
		s.replace(extended.Key, &key{value, extended.Version, clock.Deadline(extended.ExpiresAt), extended.Secret})
	case *events.Event_KeyRemoved:
		s.replace(fact.KeyRemoved.Key, nil)
	default:
		panic(fmt.Sprintf("a scope has no event %T", fact))
	}
}

func (s *scope) account() content.Account { return content.Account{Name: s.name, Kind: content.Keys} }

func (s *scope) keyOf(name string) table.Name { return table.Name{Owner: s.name, Name: name} }

// replace sets a key, or removes it if after is nil.
func (s *scope) replace(name string, after *key) {
	own := s.headers.Edit(table.Text(s.name))
	wasDue := own.deadline()
	if before := s.keys.Get(s.keyOf(name)); before != nil {
		s.holdings.Release(before.value, s.account())
		s.count(own, name, -1)
		if before.deadline != 0 {
			s.expiries.Remove(&own.byExpiry, before.expiry(name))
		}
	}
	if after == nil {
		s.keys.Delete(s.keyOf(name))
	} else {
		*s.keys.Edit(s.keyOf(name)) = *after
		s.count(own, name, 1)
		if after.deadline != 0 {
			s.expiries.Insert(&own.byExpiry, after.expiry(name), struct{}{})
		}
	}

	if due := own.deadline(); due != wasDue {
		s.expiries.Move(s.due.Edit(), table.PlaceAt(wasDue.Rank(), s.name), table.PlaceAt(due.Rank(), s.name), struct{}{})
	}
	if own.keys == 0 {
		s.headers.Delete(table.Text(s.name))
	}
}

func (s *scope) count(own *header, name string, sign int) {
	const numberBytes = 16
	own.keys += sign
	s.holdings.Charge(s.account(), sign, numberBytes+len(s.name)+len(name))
}

func (k *key) expiry(name string) table.Place {
	return table.Place{Rank: k.deadline.Rank(), Tie: k.version, Name: name}
}

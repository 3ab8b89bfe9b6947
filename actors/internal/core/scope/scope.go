package scope

import (
	"fmt"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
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
		deadline := clock.Deadline(set.ExpiresAt)
		s.set(set.Key, key{value: value, version: set.Version, deadline: deadline, secret: set.Secret})
	case *events.Event_KeyExtended:
		extended := fact.KeyExtended
		value := s.holdings.Share(s.keys.Get(s.keyOf(extended.Key)).value, s.account())
		deadline := clock.Deadline(extended.ExpiresAt)
		s.set(extended.Key, key{value: value, version: extended.Version, deadline: deadline, secret: extended.Secret})
	case *events.Event_KeyRemoved:
		s.delete(fact.KeyRemoved.Key)
	default:
		panic(fmt.Sprintf("a scope has no event %T", fact))
	}
}

func (s *scope) account() content.Account { return content.Account{Name: s.name, Kind: content.Keys} }

func (s *scope) keyOf(name string) table.Name { return table.Name{Owner: s.name, Name: name} }

func (s *scope) set(name string, after key) {
	row := s.keys.Edit(s.keyOf(name))
	if row.version == 0 {
		s.count(name, 1)
	}
	s.holdings.Release(row.value, s.account())
	after.filedDeadline = row.filedDeadline
	after.filedVersion = row.filedVersion
	*row = after
	if row.deadline != 0 && (row.filedDeadline == 0 || row.deadline < row.filedDeadline) {
		s.file(name, row)
	}
}

func (s *scope) delete(name string) {
	row := s.keys.Edit(s.keyOf(name))
	s.holdings.Release(row.value, s.account())
	row.deadline = 0
	s.file(name, row)
	s.keys.Delete(s.keyOf(name))
	s.count(name, -1)
}

// file moves a key to the place of its deadline, and the scope to that of its first.
func (s *scope) file(name string, row *key) {
	own := s.headers.Edit(table.Text(s.name))
	wasDue := own.deadline()
	before := row.place(name)
	row.filedDeadline = row.deadline
	row.filedVersion = row.version
	s.expiries.Move(&own.byExpiry, before, row.place(name), struct{}{})
	if due := own.deadline(); due != wasDue {
		from := table.PlaceAt(wasDue.Rank(), s.name)
		to := table.PlaceAt(due.Rank(), s.name)
		s.expiries.Move(s.due.Edit(), from, to, struct{}{})
	}
}

func (s *scope) count(name string, sign int) {
	const numberBytes = 16
	s.holdings.Charge(s.account(), sign, numberBytes+len(s.name)+len(name))
	own := s.headers.Edit(table.Text(s.name))
	own.keys += sign
	if own.keys == 0 {
		s.headers.Delete(table.Text(s.name))
	}
}

func (k *key) place(name string) table.Place {
	return table.Place{Rank: k.filedDeadline.Rank(), Tie: k.filedVersion, Name: name}
}

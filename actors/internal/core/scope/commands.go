package scope

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Run carries out a shared-state command.
type Run struct {
	Command *messages.StateCommand
	Bounds  messages.TTLBounds

	Result  messages.StateResult
	Refusal *messages.Error
	// Read is the version that the command found.
	Read uint64
	// Returned is the key's value as it was, if that is the result's.
	Returned content.Body
}

func (r *Run) run(s *scope) {
	command := r.Command
	current := s.holdings.Change
	found := s.living(command.Key)
	r.Read = found.version
	if command.IfVersion != nil && *command.IfVersion != found.version {
		r.Refusal = messages.Conflict.Errorf("key %s is at version %d, not %d (0 means absent); read it again",
			messages.Quote(command.Key), found.version, *command.IfVersion)
		return
	}
	if command.IfValue != nil {
		r.Refusal = command.CheckIfValue(s.holdings.Read(found.value))
		if r.Refusal != nil {
			return
		}
	}
	stored := messages.Stored{
		Value: s.valueFor(command, found), ExpiresAt: events.Time(s.holdings.Clock.Time(found.deadline)),
	}
	effect := command.Evaluate(stored, events.Time(current.Time), r.Bounds)
	r.Result = effect.Result(stored, found.version)
	if isSame(r.Result.Value, stored.Value) {
		r.Returned = found.value
	}
	if !effect.Changed {
		return
	}
	r.Result.Version = 0
	if effect.After.Value == nil {
		s.remove(command.Key, false)
		return
	}
	version := current.Version()
	var expiresAt int64
	if end := effect.After.ExpiresAt; !end.IsZero() {
		expiresAt = s.holdings.Clock.Later(current.Time, messages.Duration(end.Sub(events.Time(current.Time))))
	}
	secret := command.Secret || found.secret
	r.Result.Version = version
	if command.Command == messages.UpdateTTL && secret == found.secret {
		extended := &events.KeyExtended{Key: command.Key, Version: version, ExpiresAt: expiresAt, Secret: secret}
		s.emit(&events.Event{Fact: &events.Event_KeyExtended{KeyExtended: extended}})
		return
	}
	s.emit(current.Arena().SetKey(command.Key, current.AddBody(effect.After.Value), version, expiresAt, secret))
}

// valueFor returns a key's value or, if that is large and the command only asks whether there is one, a stand-in.
func (s *scope) valueFor(command *messages.StateCommand, found key) []byte {
	switch command.Command {
	case messages.AddOrUpdate, messages.TryAdd, messages.TryUpdate, messages.GetTTL, messages.UpdateTTL:
		if becomesSecret := command.Secret && !found.secret; found.value.ID() != 0 && !becomesSecret {
			return []byte("{}")
		}
	default:
	}
	return s.holdings.Read(found.value)
}

func isSame(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

// living returns a key, or the zero value if it is absent. One that has expired is removed first.
func (s *scope) living(name string) key {
	row := s.keys.Get(s.keyOf(name))
	if row == nil {
		return key{}
	}
	if s.holdings.Clock.Due(row.deadline, s.holdings.Change.Time) {
		s.remove(name, true)
		return key{}
	}
	return *row
}

// expire removes a scope's keys that are due. If the first has been written since it was filed, it only
// files that again, as another scope may then be first.
type expire struct {
	budget int

	removed bool
}

func (e *expire) run(s *scope) {
	for first := true; e.budget > 0 && (first || e.removed); first = false {
		own := s.headers.Get(table.Text(s.name))
		if own == nil || !s.holdings.Clock.Due(own.deadline(), s.holdings.Change.Time) {
			return
		}
		e.budget--
		name := own.byExpiry.First().Name
		if row := s.keys.Get(s.keyOf(name)); row.filedVersion == row.version && row.filedDeadline == row.deadline {
			s.remove(name, true)
			e.removed = true
		} else {
			s.file(name, s.keys.Edit(s.keyOf(name)))
		}
	}
}

func (s *scope) remove(name string, expired bool) {
	s.emit(&events.Event{Fact: &events.Event_KeyRemoved{KeyRemoved: &events.KeyRemoved{Key: name, Expired: expired}}})
}

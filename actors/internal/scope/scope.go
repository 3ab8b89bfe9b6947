// Package scope is the key-scope actor. It owns the shared state of one caller, or the global
// one: keys, their versions and their TTLs.
package scope

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tidwall/btree"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/actors/internal/heap"
	"github.com/parley/parley/actors/internal/runqueue"
	"github.com/parley/parley/messages/events"
)

// Command is a message to a scope. The fields after a blank line are the scope's answer.
type Command interface {
	run(s *scope)
}

type scope struct {
	change *change.Change
	name   string
	keys   map[string]*key
	// names has them in order, and changes only when one comes or goes.
	names    btree.Set[string]
	byExpiry heap.Line[key, expiryOrder]
	memory   int
	log      change.Log
}

// key never changes, but for its slot, so that snapshots can share it.
type key struct {
	name      string
	value     []byte
	version   uint64
	expiresAt int64
	secret    bool
	slot      heap.Slot
}

// About what each takes in memory beside its texts.
const scopeMemory, keyMemory = 1536, 208

func (k *key) memory() int {
	if k == nil {
		return 0
	}
	return keyMemory + len(k.name) + len(k.value)
}

type expiryOrder struct{}

func (expiryOrder) Slot(k *key) *heap.Slot { return &k.slot }
func (expiryOrder) Rank(k *key) int64      { return cmp.Or(k.expiresAt, math.MaxInt64) }
func (expiryOrder) Before(a, b *key) bool {
	return a.version < b.version || a.version == b.version && a.name < b.name
}

// New returns the state of an empty scope.
func New(shared *change.Change, name string) runqueue.State[Command] {
	return &scope{change: shared, name: name, keys: map[string]*key{}}
}

func (s *scope) Run(command Command) { command.run(s) }

// Summary is what the broker needs to know of a scope.
type Summary struct {
	Keys int
	// Memory is about how many bytes it takes.
	Memory int
	// Deadline is when the next key expires.
	Deadline int64
}

// Keep makes the scope's part of the change final.
type Keep struct {
	Summary Summary
}

func (k *Keep) run(s *scope) {
	s.log = 0
	k.Summary = Summary{Keys: len(s.keys), Memory: s.memory}
	if k.Summary.Keys > 0 {
		k.Summary.Memory += scopeMemory
	}
	if next := s.byExpiry.First(); next != nil {
		k.Summary.Deadline = next.expiresAt
	}
}

// Undo takes the scope's part of the change back.
type Undo struct{}

func (Undo) run(s *scope) { s.change.Undo(&s.log) }

// Apply replays a stored event.
type Apply struct {
	Event *events.Event
}

func (a *Apply) run(s *scope) { s.apply(a.Event) }

func (s *scope) emit(event *events.Event) {
	event.Name = s.name
	s.change.Add(event)
	s.apply(event)
}

func (s *scope) apply(event *events.Event) {
	var name string
	var after *key
	switch fact := event.Fact.(type) {
	case *events.Event_KeySet:
		set := fact.KeySet
		name, after = set.Key, &key{name: set.Key, value: s.change.Body(set.Body), version: set.Version, expiresAt: set.ExpiresAt, secret: set.Secret}
	case *events.Event_KeyRemoved:
		name = fact.KeyRemoved.Key
	default:
		panic(fmt.Sprintf("a scope has no event %T", fact))
	}
	before := s.replace(name, after)
	s.change.OnUndo(&s.log, func() { s.replace(name, before) })
}

// replace sets a key, or removes it if after is nil, and returns what it was.
func (s *scope) replace(name string, after *key) (before *key) {
	if before = s.keys[name]; after == nil {
		delete(s.keys, name)
		s.names.Delete(name)
	} else {
		if s.keys[name] = after; before == nil {
			s.names.Insert(name)
		}
		s.byExpiry.Place(after, true)
	}
	if before != nil {
		s.byExpiry.Place(before, false)
	}
	s.memory += after.memory() - before.memory()
	return before
}

// Package scope is the key-scope actor. It owns the shared state of one caller, or the global
// one: keys, their versions and their TTLs.
package scope

import (
	"errors"
	"fmt"
	"iter"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// header is a scope's row. One with no keys has none.
type header struct {
	keys int
	// byExpiry is by deadline, version and key.
	byExpiry table.Queue[struct{}]
}

func (h *header) fields(c *table.Codec) {
	table.Number(c, &h.keys)
	h.byExpiry.Fields(c, table.NoFields)
}

func (h *header) deadline() change.Deadline {
	if first := h.byExpiry.First(); first != nil {
		return change.Deadline(first.Rank)
	}
	return 0
}

// key is a key's row, under its scope and its name.
type key struct {
	value    content.Body
	version  uint64
	deadline change.Deadline
	secret   bool
	// These give its place in the order of expiry. Most writes put the deadline off, so that follows
	// only once the key has come to the front.
	filedDeadline change.Deadline
	filedVersion  uint64
}

func (k *key) fields(c *table.Codec) {
	k.value.Fields(c)
	table.Number(c, &k.version)
	table.Number(c, &k.deadline)
	c.Bool(&k.secret)
	table.Number(c, &k.filedDeadline)
	table.Number(c, &k.filedVersion)
}

// Scopes are the scope actors of one broker, and their rows. Anyone may read those through it.
type Scopes struct {
	holdings *content.Holdings
	actors   *runqueue.Virtual[string, Command]
	headers  table.Table[table.Text, header]
	keys     table.Table[table.Name, key]
	// due has each scope at its first deadline.
	due      *table.Cell[table.Queue[struct{}]]
	expiries *table.Order[struct{}]
}

// New adds the tables of scopes to a set.
func New(set *table.Set, holdings *content.Holdings, queue *runqueue.Queue) *Scopes {
	const width = 32
	all := &Scopes{
		holdings: holdings,
		headers:  table.New[table.Text](set, (*header).fields),
		keys:     table.New[table.Name](set, (*key).fields),
		due:      table.NewCell(set, table.PlacesFields),
		expiries: table.NewOrder(set, width, table.NoFields),
	}
	all.actors = runqueue.NewVirtual(queue, func() runqueue.Activation[string, Command] { return &scope{Scopes: all} })
	return all
}

// Ask has a scope run a command. The global scope's name is empty.
func (all *Scopes) Ask(name string, command Command) { all.actors.Ask(name, command) }

// Len returns the number of scopes that have keys.
func (all *Scopes) Len() int { return all.headers.Len() }

// Keys returns the number of keys.
func (all *Scopes) Keys() int { return all.keys.Len() }

// Due returns when a key may next expire, or 0.
func (all *Scopes) Due() int64 {
	first := all.due.Get().First()
	if first == nil {
		return 0
	}
	return all.holdings.Clock.Time(change.Deadline(first.Rank))
}

// ExpireDue removes keys whose time has come from the scope that is due first. It looks at up to budget.
func (all *Scopes) ExpireDue(budget int) {
	step := &expire{budget: budget}
	for step.budget > 0 && !step.removed && events.Due(all.Due(), all.holdings.Change.Time) {
		all.Ask(all.due.Get().First().Name, step)
	}
}

// Want names a key that is about to be used, for [table.Set.Preload].
func (all *Scopes) Want(scope, name string) { all.keys.Want(table.Name{Owner: scope, Name: name}) }

// WantDue is like [Scopes.Want] for the keys that [Scopes.ExpireDue] will look at first.
func (all *Scopes) WantDue(now change.Deadline, count int) {
	first := all.due.Get().First()
	if first == nil {
		return
	}
	for item := range all.expiries.All(&all.headers.Get(table.Text(first.Name)).byExpiry) {
		if count == 0 || item.Rank > now.Rank() {
			return
		}
		all.Want(first.Name, item.Name)
		count--
	}
}

// Value returns a key's, expired or not.
func (all *Scopes) Value(scope, name string) content.Body {
	if row := all.keys.Get(table.Name{Owner: scope, Name: name}); row != nil {
		return row.value
	}
	return content.Body{}
}

// Show returns a key, expired or not, or nil. A secret value is left out.
func (all *Scopes) Show(scope, name string) *messages.Key {
	if row := all.keys.Peek(table.Name{Owner: scope, Name: name}); row != nil {
		return new(all.show(name, row))
	}
	return nil
}

// From yields a scope's keys from a name on, as [Scopes.Show] does.
func (all *Scopes) From(scope, from string) iter.Seq[messages.Key] {
	return func(yield func(messages.Key) bool) {
		for name, row := range all.keys.Range(table.Name{Owner: scope, Name: from}, table.Beyond(scope)) {
			if !yield(all.show(name.Name, row)) {
				return
			}
		}
	}
}

func (all *Scopes) show(name string, row *key) messages.Key {
	expiresAt := events.Time(all.holdings.Clock.Time(row.deadline))
	shown := messages.Key{Key: name, Secret: row.secret, Version: row.version, ExpiresAt: expiresAt}
	if !row.secret {
		shown.Value = all.holdings.Read(row.value)
	}
	return shown
}

// Write gives the events that rebuild all scopes.
func (all *Scopes) Write(w content.Writer) {
	for name, row := range all.keys.All() {
		set := &events.KeySet{
			Key: name.Name, Body: w.AddBody(row.value), Version: row.version,
			ExpiresAt: all.holdings.Clock.Time(row.deadline), Secret: row.secret,
		}
		w.Add(&events.Event{Name: name.Owner, Fact: &events.Event_KeySet{KeySet: set}})
	}
}

// Check compares the headers and orders with the keys. It holds them all in memory.
func (all *Scopes) Check() error {
	byScope := map[string][]table.Place{}
	for name, row := range all.keys.All() {
		byScope[name.Owner] = append(byScope[name.Owner], row.place(name.Name))
		if row.deadline != 0 && (row.filedDeadline == 0 || row.filedDeadline > row.deadline) {
			return fmt.Errorf("key %q would outlive its deadline", name)
		}
	}
	problems := []error{all.keys.Check("keys")}
	var due []table.Place
	for name, own := range all.headers.All() {
		keys := byScope[string(name)]
		if own.keys != len(keys) || all.headers.Len() != len(byScope) {
			problems = append(problems, fmt.Errorf("scope %q counts %d keys, but has %d", name, own.keys, len(keys)))
		}
		problems = append(problems, all.expiries.Check("an order of keys", &own.byExpiry, keys, false))
		due = append(due, table.PlaceAt(own.deadline().Rank(), string(name)))
	}
	return errors.Join(append(problems, all.expiries.Check("the order of scopes", all.due.Get(), due, false))...)
}

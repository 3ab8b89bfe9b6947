// Package deadletters keeps the messages that could not be handled, until an operator redrives or
// deletes them.
package deadletters

import (
	"iter"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Letter is a dead letter. It is filed under its message's id, and never changes.
type Letter struct {
	*events.Death
	Message *content.Message
}

func (l *Letter) fields(c *table.Codec) {
	table.Proto(c, &l.Death)
	content.MessageFields(&l.Message, c)
}

func (l Letter) account() content.Account {
	return content.Account{Name: l.Service, Kind: content.DeadLetters}
}

// Letters are the dead letters of one broker.
type Letters struct {
	set      *table.Set
	holdings *content.Holdings
	byID     table.Table[table.ID, Letter]
	// counts are by service, and total is their sum. Both include what has been set aside.
	counts table.Table[table.Text, int]
	total  *table.Cell[int]
	unread
	// Advise hears of letters as they are made, though their entry may yet be undone.
	Advise func(death *events.Death, count int)
}

// New adds the tables of dead letters to a set.
func New(set *table.Set, holdings *content.Holdings) *Letters {
	return &Letters{
		set:      set,
		holdings: holdings,
		byID:     table.New[table.ID](set, (*Letter).fields),
		counts:   table.New[table.Text](set, table.NumberFields[int]),
		total:    table.NewCell(set, table.NumberFields[int]),
		unread:   unread{setAside: table.New[table.ID](set, (*setAside).fields)},
	}
}

// Len returns the number of letters.
func (d *Letters) Len() int { return *d.total.Get() }

// Count returns the number of a service's letters.
func (d *Letters) Count(service string) int {
	if count := d.counts.Get(table.Text(service)); count != nil {
		return *count
	}
	return 0
}

// Services yields, from a name on, those that have letters.
func (d *Letters) Services(from string) iter.Seq2[table.Text, *int] {
	return d.counts.From(table.Text(from))
}

// Get returns a letter.
func (d *Letters) Get(id uint64) (Letter, bool) {
	if letter := d.byID.Peek(table.ID(id)); letter != nil {
		return *letter, true
	}
	return Letter{}, false
}

// Want names a letter that is about to be removed, for [table.Set.Preload].
func (d *Letters) Want(id uint64) { d.byID.Want(table.ID(id)) }

// From yields the letters from an id on.
func (d *Letters) From(id uint64) iter.Seq[Letter] {
	return func(yield func(Letter) bool) {
		for _, letter := range d.byID.From(table.ID(id)) {
			if !yield(*letter) {
				return
			}
		}
	}
}

// Bury makes a dead letter of a message that is in no row. Failure may be nil.
func (d *Letters) Bury(death *events.Death, message *content.Loaded, failure *content.Failure) {
	d.emit(letteredEvent(&events.DeadLettered{
		Death: death, Message: message.Message, Body: d.holdings.Change.AddBody(message.Body),
		Failure: d.holdings.FailureEvent(failure),
	}))
	d.Advise(death, 1)
}

// Remove deletes a letter, which may have been redriven.
func (d *Letters) Remove(removed *events.DeadLetterRemoved) {
	d.emit(&events.Event{Fact: &events.Event_DeadLetterRemoved{DeadLetterRemoved: removed}})
}

func letteredEvent(lettered *events.DeadLettered) *events.Event {
	return &events.Event{Fact: &events.Event_DeadLettered{DeadLettered: lettered}}
}

func (d *Letters) emit(event *events.Event) {
	d.holdings.Change.Add(event)
	d.Apply(event)
}

// Apply changes the rows by an event about dead letters.
func (d *Letters) Apply(event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_DeadLettered:
		d.applyLettered(fact.DeadLettered)
	case *events.Event_DeadLetterRemoved:
		id := table.ID(fact.DeadLetterRemoved.Id)
		letter := *d.byID.Get(id)
		d.byID.Delete(id)
		d.holdings.ReleaseMessage(letter.Message, letter.account())
		d.holdings.Charge(letter.account(), -1, letter.SizeVT())
		d.count(letter.Service, -1)
	case *events.Event_UnreadSetAside:
		d.applySetAside(event.Name, fact.UnreadSetAside)
	case *events.Event_UnreadCleared:
		d.applyCleared(fact.UnreadCleared)
	}
}

func (d *Letters) applyLettered(lettered *events.DeadLettered) {
	letter := Letter{Death: lettered.Death}
	if lettered.Message == nil {
		d.count(letter.Service, d.pending.inbox.Letters(lettered.Death))
		d.clear(&d.pending, lettered.Death, d.pending.inbox.Len())
		return
	}
	letter.Message = d.holdings.HoldMessage(lettered.Message, lettered.Body, lettered.Failure, letter.account())
	d.file(letter)
	d.count(letter.Service, 1)
}

func (d *Letters) file(letter Letter) {
	*d.byID.Insert(table.ID(letter.Message.Id)) = letter
	bytes := letter.SizeVT()
	d.holdings.Charge(letter.account(), 1, bytes)
	// One small event can make many letters, each of which is stored with the death.
	d.set.Grow(bytes)
}

func (d *Letters) count(service string, step int) {
	*d.total.Edit() += step
	count := d.counts.Edit(table.Text(service))
	*count += step
	if *count == 0 {
		d.counts.Delete(table.Text(service))
	}
}

// Write gives the events that rebuild the letters.
func (d *Letters) Write(w content.Writer) {
	for letter := range d.From(0) {
		m := letter.Message
		w.Add(letteredEvent(&events.DeadLettered{
			Death: letter.Death, Message: m.Message, Body: w.AddBody(m.Body),
			Failure: d.holdings.FailureEvent(m.Failure),
		}))
	}
	d.writeSetAside(w)
}

// Describe shows a letter, without its body.
func (d *Letters) Describe(letter Letter) messages.DeadLetter {
	m := letter.Message
	described := messages.DeadLetter{
		ID: m.Id, Service: letter.Service, Group: letter.Group, Cause: messages.DeadCause(letter.Cause),
		Reason: letter.Reason, DiedAt: events.Time(letter.At), From: letter.From, Contract: letter.Contract,
		Type: m.Type, SentAt: events.Time(m.SentAt), Attempts: m.Failure.OrZero().Attempts, Subject: m.Subject,
		Size: d.holdings.Size(m.Body),
	}
	if dialog, origin := letter.FirstDialog(m.Message); dialog != 0 {
		described.Dialog = events.DialogNameAt(dialog, origin)
	}
	if letter.Dialog != 0 {
		described.Message = m.WireID()
	}
	return described
}

package deadletters

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// unread is the messages that have left their groups unconsumed.
type unread struct {
	// pending carries messages from the event that takes them out of a group to the event that says what becomes of
	// them, so that they are not written to the journal again. What no event claims is discarded.
	pending leftovers
	// handled counts the messages that the step has dealt with at once.
	handled int
	// setAside is by endpoint.
	setAside table.Table[table.ID, setAside]
}

// leftovers are messages that are still charged to their service.
type leftovers struct {
	service string
	inbox   content.Inbox
}

func (l *leftovers) account() content.Account {
	return content.Account{Name: l.service, Kind: content.Messages}
}

// setAside is leftovers that are dealt with in steps.
type setAside struct {
	leftovers
	// death is nil if they are discarded.
	death *events.Death
}

func (s *setAside) fields(c *table.Codec) {
	c.String(&s.service)
	s.inbox.Fields(c)
	table.Proto(c, &s.death)
}

// SetPending holds messages that have just left a group of a service, until [Letters.Dispose] decides on them.
func (d *Letters) SetPending(service string, inbox content.Inbox) {
	d.DiscardPending()
	d.pending = leftovers{service, inbox}
}

// DiscardPending drops the pending messages. It must follow an entry's last event.
func (d *Letters) DiscardPending() { d.clear(&d.pending, nil, d.pending.inbox.Len()) }

// Forget is for an entry that has been kept or undone.
func (d *Letters) Forget() { d.pending = leftovers{} }

// StartStep is for each step of the broker, such as a batch of requests.
func (d *Letters) StartStep() { d.handled = 0 }

// Dispose makes dead letters of the pending messages that an application sent to an endpoint. With a nil death it
// discards them. If they are many, that is left to [Letters.Step].
func (d *Letters) Dispose(endpoint events.EndpointID, death *events.Death) {
	size := d.pending.inbox.Len()
	count := d.pending.inbox.Letters(death)
	if count == 0 {
		death = nil
	}
	if d.pending.inbox.FromApplication() == 0 {
		d.DiscardPending()
		return
	}
	switch {
	case size > 1 && d.handled+size > messages.MaxUnreadAtOnce:
		aside := &events.UnreadSetAside{
			Endpoint: uint64(endpoint),
			Death:    death,
			Count:    uint64(cmp.Or(count, d.pending.inbox.FromApplication())),
		}
		d.emit(&events.Event{Name: d.pending.service, Fact: &events.Event_UnreadSetAside{UnreadSetAside: aside}})
	case death != nil:
		d.handled += size
		d.emit(letteredEvent(&events.DeadLettered{Death: death}))
	default:
		d.handled += size
		d.DiscardPending()
	}
	if death != nil {
		d.Advise(death, count)
	}
}

// HasSetAside reports whether [Letters.Step] has anything to do.
func (d *Letters) HasSetAside() bool { return d.setAside.Len() > 0 }

// Step deals with some of the messages that have been set aside.
func (d *Letters) Step() {
	budget := messages.SweepStep
	for endpoint, aside := range d.setAside.All() {
		count := min(budget, aside.inbox.Len())
		cleared := &events.UnreadCleared{Endpoint: uint64(endpoint), Count: uint32(count)}
		d.emit(&events.Event{Name: aside.service, Fact: &events.Event_UnreadCleared{UnreadCleared: cleared}})
		budget -= count
		if budget == 0 {
			return
		}
	}
}

func (d *Letters) applySetAside(service string, set *events.UnreadSetAside) {
	aside := d.setAside.Edit(table.ID(set.Endpoint))
	before := aside.inbox.Letters(set.Death)
	aside.service = service
	aside.death = set.Death
	if set.Message == nil {
		aside.inbox = d.pending.inbox
		d.pending = leftovers{}
	} else {
		d.holdings.Insert(&aside.inbox, d.holdings.HoldMessage(set.Message, set.Body, set.Failure, aside.account()))
	}
	if set.Death != nil {
		d.count(set.Death.Service, aside.inbox.Letters(set.Death)-before)
	}
}

func (d *Letters) applyCleared(cleared *events.UnreadCleared) {
	aside := d.setAside.Edit(table.ID(cleared.Endpoint))
	d.clear(&aside.leftovers, aside.death, int(cleared.Count))
	if aside.inbox.Len() == 0 {
		d.setAside.Delete(table.ID(cleared.Endpoint))
	}
}

// clear takes the first messages out, and with a death files the application's as letters.
func (d *Letters) clear(from *leftovers, death *events.Death, count int) {
	for range count {
		m := from.inbox.First()
		d.holdings.Remove(&from.inbox, m)
		d.holdings.ReleaseMessage(m, from.account())
		if m.LeavesLetter(death) {
			letter := Letter{death, m}
			d.holdings.ShareMessage(m, letter.account())
			d.file(letter)
		}
	}
}

func (d *Letters) writeSetAside(w content.Writer) {
	for endpoint, aside := range d.setAside.All() {
		for m := range d.holdings.Messages(&aside.inbox) {
			set := &events.UnreadSetAside{
				Endpoint: uint64(endpoint), Death: aside.death, Message: m.Message, Body: w.AddBody(m.Body),
				Failure: d.holdings.FailureEvent(m.Failure),
			}
			w.Add(&events.Event{Name: aside.service, Fact: &events.Event_UnreadSetAside{UnreadSetAside: set}})
		}
	}
}

package routes

import (
	"fmt"
	"iter"
	"maps"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

var account = content.Account{Name: messages.ToRoute, Kind: content.Messages}

// Item is one that waits in an outbox. It never changes.
type Item struct {
	*events.RouteItem
	Body content.Body
}

func (item *Item) fields(c *table.Codec) {
	table.Proto(c, &item.RouteItem)
	item.Body.Fields(c)
}

// outbox is the items of one route, by number. An empty one keeps its row, for the next number.
type outbox struct {
	route   *events.Route
	waiting table.Queue[Item]
	last    uint64
}

func (o *outbox) fields(c *table.Codec) {
	table.Proto(c, &o.route)
	o.waiting.Fields(c, (*Item).fields)
	table.Number(c, &o.last)
}

// Span tells which items wait in a route: those above Acknowledged, up to Last.
type Span struct {
	Acknowledged, Last uint64
	// OldestAt is when the first of them was queued, or 0.
	OldestAt int64
}

// Len returns their number.
func (s Span) Len() int { return int(s.Last - s.Acknowledged) }

func (o *outbox) span() Span {
	if o == nil {
		return Span{}
	}
	span := Span{Acknowledged: o.last - uint64(o.waiting.Len()), Last: o.last}
	if first := o.waiting.First(); first != nil {
		span.OldestAt = first.Value.QueuedAt
	}
	return span
}

// Span returns that of a route, which need not exist.
func (r *Routes) Span(key Key) Span { return r.outboxes.Get(key.row()).span() }

// Spans yields those of all routes.
func (r *Routes) Spans() iter.Seq2[Key, Span] { return spans(r.outboxes.All()) }

// SpansOf yields those of a link's present routes.
func (r *Routes) SpansOf(link *events.LinkSet) iter.Seq2[Key, Span] {
	return spans(r.outboxes.Range(present(link)))
}

// Abandoned yields those of the routes that a link has left behind when it broke.
func (r *Routes) Abandoned(link *events.LinkSet) iter.Seq2[Key, Span] {
	return spans(r.outboxes.Range(before(link)))
}

func spans(rows iter.Seq2[table.Name, *outbox]) iter.Seq2[Key, Span] {
	return func(yield func(Key, Span) bool) {
		for _, box := range rows {
			if !yield(keyOf(box.route), box.span()) {
				return
			}
		}
	}
}

// HasBacklog reports whether any item waits, for any broker.
func (r *Routes) HasBacklog() bool { return r.holdings.Usage(account.Name).Messages > 0 }

// From yields a route's items from a number on. The route must not change meanwhile.
func (r *Routes) From(key Key, number uint64) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		box := r.outboxes.Get(key.row())
		if box == nil {
			return
		}
		for item := range r.order.From(&box.waiting, table.Place{Rank: number}) {
			if !yield(item.Value) {
				return
			}
		}
	}
}

// Get returns an item, which must be waiting.
func (r *Routes) Get(key Key, number uint64) Item {
	item, _ := r.order.Get(&r.outboxes.Get(key.row()).waiting, table.Place{Rank: number})
	return item
}

// Queue numbers an item, adds it to the outbox for a service at a linked broker, and returns the route.
//
// New dialogs and posts have a route of their own, since they may have to wait at the other end. Whatever
// follows on such a dialog takes that route too for as long as it could overtake anything by the other.
func (r *Routes) Queue(link *events.LinkSet, service string, item *events.RouteItem, body []byte) Key {
	key := Key{Broker: link.Broker, Generation: link.Generation, Service: service, Opening: true}
	key.Opening = item.Opening != nil || !item.ToInitiator && r.holdsDialog(key, item.Dialog)
	current := r.holdings.Change
	item.Position = current.Position
	item.QueuedAt = current.Time
	item.Origin = current.Origin
	box := r.outboxes.Get(key.row())
	item.Number = box.span().Last + 1
	if box == nil {
		box = &outbox{route: key.toProto()}
	}
	r.emit(queuedEvent(box.route, item, current.AddBody(body)))
	return key
}

// holdsDialog reports whether an opening route has items of a dialog that began here. Another route may
// have them, since a message that is returned has the number that the other broker gave it.
func (r *Routes) holdsDialog(key Key, dialog uint64) bool {
	number := r.openings.Get(table.ID(dialog))
	if number == nil {
		return false
	}
	box := r.outboxes.Get(key.row())
	if box == nil {
		return false
	}
	last, found := r.order.Get(&box.waiting, table.Place{Rank: *number})
	return found && last.Dialog == dialog && box.holdsBack(last)
}

// Replace puts an item in the place of the waiting one that has its number.
func (r *Routes) Replace(key Key, item *events.RouteItem, body []byte) {
	r.emit(queuedEvent(key.toProto(), item, r.holdings.Change.AddBody(body)))
}

// Acknowledge empties a route up to and with an item, which the other broker has stored.
func (r *Routes) Acknowledge(key Key, through uint64) {
	r.emit(removedEvent(&events.RouteRemoved{Route: key.toProto(), Through: through}))
}

// Abandon is like [Routes.Acknowledge] for a route whose link has broken.
func (r *Routes) Abandon(key Key, through uint64) {
	r.emit(removedEvent(&events.RouteRemoved{Route: key.toProto(), Through: through, Abandoned: true}))
}

func queuedEvent(route *events.Route, item *events.RouteItem, body uint32) *events.Event {
	queued := &events.RouteQueued{Route: route, Item: item, Body: body}
	return &events.Event{Fact: &events.Event_RouteQueued{RouteQueued: queued}}
}

func removedEvent(removed *events.RouteRemoved) *events.Event {
	return &events.Event{Fact: &events.Event_RouteRemoved{RouteRemoved: removed}}
}

func (r *Routes) editOutbox(route *events.Route) *outbox {
	box := r.outboxes.Edit(keyOf(route).row())
	box.route = route
	return box
}

func (r *Routes) applyQueued(queued *events.RouteQueued) {
	box := r.editOutbox(queued.Route)
	item := Item{queued.Item, r.holdings.Hold(queued.Body, account)}
	r.holdings.Charge(account, 1, item.SizeVT())
	place := table.Place{Rank: item.Number}
	if item.Number <= box.last {
		replaced, _ := r.order.Get(&box.waiting, place)
		r.takeOut(box, replaced)
	} else {
		box.last = item.Number
		if box.holdsBack(item) {
			*r.openings.Edit(table.ID(item.Dialog)) = item.Number
		}
	}
	r.order.Insert(&box.waiting, place, item)
}

// holdsBack reports whether later items of an item's dialog must follow it by the same route.
func (o *outbox) holdsBack(item Item) bool { return o.route.Opening && !item.OneWay }

func (r *Routes) takeOut(box *outbox, item Item) {
	r.holdings.Release(item.Body, account)
	r.holdings.Charge(account, -1, item.SizeVT())
	r.order.Remove(&box.waiting, table.Place{Rank: item.Number})
}

func (r *Routes) applyRemoved(removed *events.RouteRemoved) {
	box := r.editOutbox(removed.Route)
	box.last = max(box.last, removed.Through)
	for first := box.waiting.First(); first != nil && first.Rank <= removed.Through; first = box.waiting.First() {
		item := first.Value
		r.takeOut(box, item)
		if box.holdsBack(item) && *r.openings.Get(table.ID(item.Dialog)) == item.Number {
			r.openings.Delete(table.ID(item.Dialog))
		}
	}
	if removed.Abandoned && box.waiting.Len() == 0 {
		r.outboxes.Delete(keyOf(removed.Route).row())
	}
}

func (r *Routes) checkOutboxes() error {
	found := map[table.ID]uint64{}
	for _, box := range r.outboxes.All() {
		link := r.Link(box.route.Broker)
		if link == nil || box.route.Generation != link.Generation && link.Broken == "" {
			return fmt.Errorf("route %v has outlived its link", box.route)
		}
		number := box.span().Acknowledged
		for item := range r.order.All(&box.waiting) {
			number++
			if item.Value.Number != number {
				return fmt.Errorf("route %v has item %d where %d belongs", box.route, item.Value.Number, number)
			}
			if box.holdsBack(item.Value) {
				found[table.ID(item.Value.Dialog)] = number
			}
		}
	}
	indexed := map[table.ID]uint64{}
	for dialog, number := range r.openings.All() {
		indexed[dialog] = *number
	}
	if !maps.Equal(found, indexed) {
		return fmt.Errorf("the opening routes hold the dialogs %v, but their index has %v", found, indexed)
	}
	return nil
}

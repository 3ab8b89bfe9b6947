// Package routes keeps what passes between this broker and others: how it stands with each, the numbered
// outboxes of what it sends, and its cursors in theirs.
package routes

import (
	"cmp"
	"encoding/binary"
	"iter"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Key is an [events.Route] that can be compared.
type Key struct {
	Broker     string
	Generation uint64
	Service    string
	Opening    bool
}

func keyOf(route *events.Route) Key {
	return Key{route.Broker, route.Generation, route.Service, route.Opening}
}

// Compare gives routes a fixed order.
func (k Key) Compare(other Key) int { return k.row().Compare(other.row()) }

func (k Key) toProto() *events.Route {
	return &events.Route{Broker: k.Broker, Generation: k.Generation, Service: k.Service, Opening: k.Opening}
}

// row sorts a broker's routes by their generation.
func (k Key) row() table.Name {
	var buffer [64]byte
	name := binary.BigEndian.AppendUint64(buffer[:0], k.Generation)
	name = append(name, 0)
	if k.Opening {
		name[len(name)-1] = 1
	}
	return table.Name{Owner: k.Broker, Name: string(append(name, k.Service...))}
}

// before returns the bounds of the rows of a link's earlier generations.
func before(link *events.LinkSet) (from, to table.Name) {
	return table.Name{Owner: link.Broker}, Key{Broker: link.Broker, Generation: link.Generation}.row()
}

// present returns the bounds of those of its present one.
func present(link *events.LinkSet) (from, to table.Name) {
	return Key{Broker: link.Broker, Generation: link.Generation}.row(), table.Beyond(link.Broker)
}

// Routes are those of one broker.
type Routes struct {
	holdings *content.Holdings
	links    table.Table[table.Text, *events.LinkSet]
	cursors  table.Table[table.Name, *events.RouteAdvanced]
	outboxes table.Table[table.Name, outbox]
	order    *table.Order[Item]
	// openings has, for each dialog with items in an opening route, the number of the last of them.
	openings table.Table[table.ID, uint64]
}

// New adds the tables of routes to a set.
func New(set *table.Set, holdings *content.Holdings) *Routes {
	const width = 32
	return &Routes{
		holdings: holdings,
		links:    table.New[table.Text](set, func(row **events.LinkSet, c *table.Codec) { table.Proto(c, row) }),
		cursors:  table.New[table.Name](set, func(row **events.RouteAdvanced, c *table.Codec) { table.Proto(c, row) }),
		outboxes: table.New[table.Name](set, (*outbox).fields),
		order:    table.NewOrder(set, width, (*Item).fields),
		openings: table.New[table.ID](set, table.NumberFields[uint64]),
	}
}

// Link returns how this broker stands with another, or nil if they have had no dealings.
func (r *Routes) Link(broker string) *events.LinkSet {
	if row := r.links.Get(table.Text(broker)); row != nil {
		return *row
	}
	return nil
}

// Links yields them all, by name.
func (r *Routes) Links() iter.Seq[*events.LinkSet] { return values(r.links.All()) }

// LinkCount returns their number.
func (r *Routes) LinkCount() int { return r.links.Len() }

// SetLink makes or replaces one.
func (r *Routes) SetLink(link *events.LinkSet) { r.emit(LinkEvent(link)) }

// LinkEvent returns the event that sets a link.
func LinkEvent(link *events.LinkSet) *events.Event {
	return &events.Event{Fact: &events.Event_LinkSet{LinkSet: link}}
}

// Cursor tells the last item that has been taken from another broker's route, or is nil.
func (r *Routes) Cursor(key Key) *events.RouteAdvanced {
	if row := r.cursors.Get(key.row()); row != nil {
		return *row
	}
	return nil
}

// Cursors yields them all.
func (r *Routes) Cursors() iter.Seq[*events.RouteAdvanced] { return values(r.cursors.All()) }

// CursorsOf yields those in one broker's routes.
func (r *Routes) CursorsOf(link *events.LinkSet) iter.Seq[*events.RouteAdvanced] {
	return values(r.cursors.Range(present(link)))
}

// Advance notes that another broker's route has been taken up to and with an item.
func (r *Routes) Advance(key Key, item *events.RouteItem) {
	r.emit(advancedEvent(&events.RouteAdvanced{Route: key.toProto(), Through: item.Number, Origin: item.Origin}))
}

func advancedEvent(advanced *events.RouteAdvanced) *events.Event {
	return &events.Event{Fact: &events.Event_RouteAdvanced{RouteAdvanced: advanced}}
}

func values[Key, Value any](rows iter.Seq2[Key, *Value]) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, row := range rows {
			if !yield(*row) {
				return
			}
		}
	}
}

func (r *Routes) emit(event *events.Event) {
	r.holdings.Change.Add(event)
	r.Apply(event)
}

// Apply changes the rows by an event about routes.
func (r *Routes) Apply(event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_LinkSet:
		r.applyLink(fact.LinkSet)
	case *events.Event_RouteAdvanced:
		*r.cursors.Edit(keyOf(fact.RouteAdvanced.Route).row()) = fact.RouteAdvanced
	case *events.Event_RouteQueued:
		r.applyQueued(fact.RouteQueued)
	case *events.Event_RouteRemoved:
		r.applyRemoved(fact.RouteRemoved)
	}
}

// applyLink leaves, of earlier generations, only the items that have yet to become dead letters.
func (r *Routes) applyLink(link *events.LinkSet) {
	*r.links.Edit(table.Text(link.Broker)) = link
	for name := range r.cursors.Range(before(link)) {
		r.cursors.Delete(name)
	}
	for name, box := range r.outboxes.Range(before(link)) {
		if box.waiting.Len() == 0 {
			r.outboxes.Delete(name)
		}
	}
}

// Write gives the events that rebuild the routes.
func (r *Routes) Write(w content.Writer) {
	for link := range r.Links() {
		w.Add(LinkEvent(link))
	}
	for cursor := range r.Cursors() {
		w.Add(advancedEvent(cursor))
	}
	for _, box := range r.outboxes.All() {
		if box.waiting.Len() == 0 {
			w.Add(removedEvent(&events.RouteRemoved{Route: box.route, Through: box.last}))
		}
		for item := range r.order.All(&box.waiting) {
			w.Add(queuedEvent(box.route, item.Value.RouteItem, w.AddBody(item.Value.Body)))
		}
	}
}

// Check compares the outboxes with their links and their index. It holds that in memory.
func (r *Routes) Check() error {
	return cmp.Or(r.links.Check("links"), r.cursors.Check("cursors of routes"), r.outboxes.Check("routes"),
		r.checkOutboxes())
}

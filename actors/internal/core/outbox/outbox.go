// Package outbox keeps the messages that wait to be published under each sink.
package outbox

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// box is one sink's messages, by id. An empty one has no row.
type box struct {
	waiting table.Queue[*content.Message]
	lastID  uint64
}

func (b *box) fields(c *table.Codec) {
	b.waiting.Fields(c, content.MessageFields)
	table.Number(c, &b.lastID)
}

var account = content.Account{Name: messages.ToSink, Kind: content.Messages}

// Outboxes are those of one broker.
type Outboxes struct {
	holdings *content.Holdings
	bySink   table.Table[table.Text, box]
	order    *table.Order[*content.Message]
	// bells are rung, once, when a sink has something to publish.
	bells map[string]func()
}

// New adds the tables of outboxes to a set.
func New(set *table.Set, holdings *content.Holdings) *Outboxes {
	const width = 16
	return &Outboxes{
		holdings: holdings,
		bySink:   table.New[table.Text](set, (*box).fields),
		order:    table.NewOrder(set, width, content.MessageFields),
		bells:    map[string]func(){},
	}
}

func (o *Outboxes) box(sink string) *box {
	if found := o.bySink.Get(table.Text(sink)); found != nil {
		return found
	}
	return &box{}
}

// Len returns how many messages wait under a sink.
func (o *Outboxes) Len(sink string) int { return o.box(sink).waiting.Len() }

// LastID returns the id of the last of them, or 0.
func (o *Outboxes) LastID(sink string) uint64 { return o.box(sink).lastID }

// Head returns the first of them, or nil.
func (o *Outboxes) Head(sink string) *content.Message {
	if first := o.box(sink).waiting.First(); first != nil {
		return first.Value
	}
	return nil
}

// Find returns the one with an id, or nil.
func (o *Outboxes) Find(sink string, id uint64) *content.Message {
	m, _ := o.order.Get(&o.box(sink).waiting, table.Place{Rank: id})
	return m
}

// First returns the first of them after an id: no more than most, nor than fit in an entry.
func (o *Outboxes) First(sink string, after uint64, most int) (first []*content.Loaded) {
	bytes := 0
	for item := range o.order.From(&o.box(sink).waiting, table.Place{Rank: after + 1}) {
		if len(first) == most || bytes >= messages.MaxEntryBytes/16 {
			break
		}
		loaded := &content.Loaded{Message: item.Value.Message, Body: o.holdings.Read(item.Value.Body)}
		first = append(first, loaded)
		bytes += len(loaded.Body) + loaded.SizeVT()
	}
	return first
}

// Await has ring called, once, when a sink may have something to publish. It must not block.
func (o *Outboxes) Await(sink string, ring func()) { o.bells[sink] = ring }

// Queue gives a message its id, and adds it.
func (o *Outboxes) Queue(sink string, message *events.Message, body []byte) {
	current := o.holdings.Change
	message.Id = current.NextMessage()
	o.emit(queuedEvent(sink, message, current.AddBody(body)))
	// Ringing for a change that is then undone costs only a look.
	if ring := o.bells[sink]; ring != nil {
		delete(o.bells, sink)
		ring()
	}
}

// Remove empties an outbox up to a message.
func (o *Outboxes) Remove(removed *events.PublishesRemoved) {
	o.emit(&events.Event{Fact: &events.Event_PublishesRemoved{PublishesRemoved: removed}})
}

func queuedEvent(sink string, message *events.Message, body uint32) *events.Event {
	queued := &events.PublishQueued{Sink: sink, Message: message, Body: body}
	return &events.Event{Fact: &events.Event_PublishQueued{PublishQueued: queued}}
}

func (o *Outboxes) emit(event *events.Event) {
	o.holdings.Change.Add(event)
	o.Apply(event)
}

// Apply changes the rows by an event about an outbox.
func (o *Outboxes) Apply(event *events.Event) {
	if queued := event.GetPublishQueued(); queued != nil {
		row := o.bySink.Edit(table.Text(queued.Sink))
		m := o.holdings.HoldMessage(queued.Message, queued.Body, nil, account)
		o.order.Insert(&row.waiting, table.Place{Rank: m.Id}, m)
		row.lastID = m.Id
		return
	}
	removed := event.GetPublishesRemoved()
	row := o.bySink.Edit(table.Text(removed.Sink))
	for first := row.waiting.First(); first != nil && first.Rank <= removed.Through; first = row.waiting.First() {
		o.holdings.ReleaseMessage(first.Value, account)
		o.order.Remove(&row.waiting, first.Place)
	}
	if row.waiting.Len() == 0 {
		o.bySink.Delete(table.Text(removed.Sink))
	}
}

// Write gives the events that rebuild the outboxes.
func (o *Outboxes) Write(w content.Writer) {
	for sink, row := range o.bySink.All() {
		for item := range o.order.All(&row.waiting) {
			w.Add(queuedEvent(string(sink), item.Value.Message, w.AddBody(item.Value.Body)))
		}
	}
}

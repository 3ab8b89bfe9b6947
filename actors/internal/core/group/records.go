package group

import (
	"iter"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Append adds a record.
type Append struct {
	Value []byte

	Refusal *messages.Error
}

func (a *Append) run(g *group) {
	if !g.LivingState(g.name, g.current.Time).Exists() {
		a.Refusal = messages.NotFound.Errorf("group %s has no state, and records go with that; set it first",
			messages.Quote(g.name.Name))
		return
	}
	appended := &events.RecordAppended{Number: g.header().records.orNone().next, Body: g.current.AddBody(a.Value)}
	g.emit(&events.Event{Fact: &events.Event_RecordAppended{RecordAppended: appended}})
}

// DropRecords drops those from one number up to, but without, another.
type DropRecords struct {
	From, Before uint64
}

func (d *DropRecords) run(g *group) {
	before := min(d.Before, uint64(g.header().records.orNone().next))
	for first := range g.liveRecords(g.header().records, d.From) {
		if uint64(first) < before {
			g.emitDropped(interval{first, int64(before)}, false)
		}
		return
	}
}

// dropRecordsWithState comes before the event that takes the state away.
func (g *group) dropRecordsWithState() {
	if r := g.header().records; r != nil && r.next > 0 {
		g.emitDropped(interval{0, r.next}, true)
	}
}

func (g *group) emitDropped(numbers interval, withState bool) {
	dropped := &events.RecordsDropped{Span: numbers.toProto(), WithState: withState, Erase: messages.EraseStep}
	g.emit(&events.Event{Fact: &events.Event_RecordsDropped{RecordsDropped: dropped}})
}

// eraseRecords takes one step through those that have been dropped, and reports whether there were any.
func (g *group) eraseRecords() bool {
	if !g.header().records.hasDropped() {
		return false
	}
	erased := &events.RecordsErased{AtMost: messages.EraseStep}
	g.emit(&events.Event{Fact: &events.Event_RecordsErased{RecordsErased: erased}})
	return true
}

// liveRecords yields those that have not been dropped, from a number on.
func (all *Groups) liveRecords(r *records, start uint64) iter.Seq2[int64, record] {
	return func(yield func(int64, record) bool) {
		if r == nil {
			return
		}
		from := int64(min(start, uint64(r.next)))
		// Each stretch between dropped spans is sought, so that a million dropped records cost nothing.
		for i := 0; i <= len(r.dropped); i++ {
			gap := interval{r.next, r.next}
			if i < len(r.dropped) {
				gap = r.dropped[i]
			}
			for number, item := range all.recordsIn(r, interval{from, gap.from}) {
				if !yield(number, item) {
					return
				}
			}
			from = max(from, gap.before)
		}
	}
}

// ListRecords shows the group's records from a number on. It changes nothing.
type ListRecords struct {
	From uint64
	Max  int
	// BytesLeft is how many bytes the reply has left. The answer's size is taken off.
	BytesLeft int

	Records []messages.Record
	// More tells that the list was cut, and Next is then the number of the first record left out.
	More bool
	Next uint64
}

func (l *ListRecords) run(g *group) {
	l.Records = []messages.Record{}
	for number, item := range g.liveRecords(g.header().records, l.From) {
		size := jsonsize.Record(g.holdings.Size(item.body))
		if len(l.Records) == l.Max || size > l.BytesLeft {
			l.More = true
			l.Next = uint64(number)
			return
		}
		l.BytesLeft -= size
		shown := messages.Record{Number: uint64(number), At: events.Time(item.at), Value: g.holdings.Read(item.body)}
		l.Records = append(l.Records, shown)
	}
}

// writeRecords gives the events that rebuild a group's records, also those that have yet to be erased.
func (all *Groups) writeRecords(w content.Writer, name table.Name, r *records) {
	if r == nil {
		return
	}
	add := func(event *events.Event) {
		event.Name = name.Owner
		event.Group = name.Name
		w.Add(event)
	}
	for item := range all.recordPages.All(&r.queue) {
		appended := &events.RecordAppended{
			Number: r.number(item.Place), Body: w.AddBody(item.Value.body), At: item.Value.at,
		}
		add(&events.Event{Fact: &events.Event_RecordAppended{RecordAppended: appended}})
	}
	restated := &events.RecordsRestated{Next: r.next, Sum: r.sum}
	for _, numbers := range r.dropped {
		restated.Dropped = append(restated.Dropped, numbers.toProto())
	}
	add(&events.Event{Fact: &events.Event_RecordsRestated{RecordsRestated: restated}})
}

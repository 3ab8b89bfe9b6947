package content

import (
	"iter"
	"slices"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Inbox is messages in the order of delivery, as a field of a row. However long it is, it changes
// hands by being copied. The zero value is empty.
type Inbox struct {
	queue table.Queue[*Message]
	// notices repeats those of the messages that the broker sent: at most a timer, an error and an end.
	notices []*Message
	// bestEffort counts the messages that are marked so.
	bestEffort int
}

// Fields lists an inbox's fields.
func (in *Inbox) Fields(c *table.Codec) {
	in.queue.Fields(c, MessageFields)
	table.Slice(c, &in.notices, MessageFields)
	table.Number(c, &in.bestEffort)
}

// precedence is a message's class within its inbox.
type precedence uint64

const (
	failedFirst precedence = iota
	thenTimer
	thenError
	thenByArrival
	// Only a redriven message can arrive after the end.
	endLast
)

// place leaves room for the precedence above an id or a failure's rank.
func (p precedence) place(number uint64) table.Place {
	const numberBits = 60
	return table.Place{Rank: uint64(p)<<numberBits | number}
}

func (m *Message) place() table.Place {
	if m.Failure != nil {
		return failedFirst.place(m.Failure.Rank)
	}
	switch m.Type {
	case messages.TypeTimer:
		return thenTimer.place(m.Id)
	case messages.TypeError:
		return thenError.place(m.Id)
	case messages.TypeEnd:
		return endLast.place(m.Id)
	default:
		return thenByArrival.place(m.Id)
	}
}

// Len returns the number of messages.
func (in *Inbox) Len() int { return in.queue.Len() }

// FromApplication returns the number of messages that a service sent.
func (in *Inbox) FromApplication() int { return in.queue.Len() - len(in.notices) }

// Letters returns how many of its messages a death makes dead letters of. Nil makes none.
func (in *Inbox) Letters(death *events.Death) int {
	if death == nil {
		return 0
	}
	count := in.FromApplication()
	if crossesEnd(death) {
		count -= in.bestEffort
	}
	return count
}

// First returns the message that is delivered next, or nil.
func (in *Inbox) First() *Message {
	if first := in.queue.First(); first != nil {
		return first.Value
	}
	return nil
}

// Notice returns the waiting timer, error or end, or nil.
func (in *Inbox) Notice(messageType string) *Message {
	for _, notice := range in.notices {
		if notice.Type == messageType {
			return notice
		}
	}
	return nil
}

// Insert puts a message in its place.
func (h *Holdings) Insert(in *Inbox, m *Message) {
	h.inboxes.Insert(&in.queue, m.place(), m)
	if m.BestEffort {
		in.bestEffort++
	}
	if !m.FromApplication() {
		in.notices = append(slices.Clip(in.notices), m)
	}
}

// Remove takes a message out.
func (h *Holdings) Remove(in *Inbox, m *Message) {
	h.inboxes.Remove(&in.queue, m.place())
	if m.BestEffort {
		in.bestEffort--
	}
	if !m.FromApplication() {
		in.notices = slices.DeleteFunc(slices.Clone(in.notices), func(other *Message) bool { return other.Id == m.Id })
	}
}

// WantSecond names the rows that taking out the first message needs, for [table.Set.Preload].
func (h *Holdings) WantSecond(in *Inbox) { h.inboxes.WantSecond(&in.queue) }

// Find returns the message with an id, which must be there.
func (h *Holdings) Find(in *Inbox, id uint64) *Message {
	if first := in.First(); first.Id == id {
		return first
	}
	for _, notice := range in.notices {
		if notice.Id == id {
			return notice
		}
	}
	if m, found := h.inboxes.Get(&in.queue, thenByArrival.place(id)); found {
		return m
	}
	// It has failed, so it is among the first.
	for m := range h.Messages(in) {
		if m.Id == id {
			return m
		}
	}
	panic("an inbox lacks a message that an event names")
}

// Messages yields those of an inbox, which must not change meanwhile.
func (h *Holdings) Messages(in *Inbox) iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		for item := range h.inboxes.All(&in.queue) {
			if !yield(item.Value) {
				return
			}
		}
	}
}

// Oldest returns the message that arrived first. The inbox must have one.
func (h *Holdings) Oldest(in *Inbox) *Message {
	if first := in.First(); in.Len() == 1 || first.Failure == nil && len(in.notices) == 0 {
		return first
	}
	reader := h.Reader(in)
	return reader.Oldest()
}

// Reader walks an inbox, which must not change meanwhile.
type Reader struct {
	cursor table.Cursor[*Message]
	end    *Message
}

// Reader starts at the first message.
func (h *Holdings) Reader(in *Inbox) Reader {
	return Reader{h.inboxes.Cursor(&in.queue, table.Place{}), in.Notice(messages.TypeEnd)}
}

// Head returns the message that the reader is at, or nil.
func (r *Reader) Head() *Message {
	if item := r.cursor.Item(); item != nil {
		return item.Value
	}
	return nil
}

// Pass moves past the head.
func (r *Reader) Pass() { r.cursor.Pass() }

// Oldest returns the first to arrive among the messages that are left, or nil.
func (r *Reader) Oldest() *Message {
	// Failed messages failed in the order of delivery, so only a timer and an error can be ahead of it.
	const candidates = 3
	oldest := r.Head()
	if oldest == nil {
		return nil
	}
	if oldest.Failure != nil || !oldest.FromApplication() {
		ahead := *r
		for i := 0; i < candidates && ahead.Head() != nil; i++ {
			if ahead.Head().Id < oldest.Id {
				oldest = ahead.Head()
			}
			ahead.Pass()
		}
	}
	// Redriven messages overtake the end.
	if r.end != nil && r.end.Failure == nil && r.end.Id < oldest.Id {
		return r.end
	}
	return oldest
}

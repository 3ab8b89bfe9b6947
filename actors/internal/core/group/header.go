package group

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
)

// header is a group's row. A group that holds nothing has none.
//
// Its queues order its lanes. In each, a place ends with the lane's name; see [Lane.at].
type header struct {
	state            State
	depth, endpoints int
	// timers counts the lanes that have a timer or a delay running.
	timers int
	// activeAt is when it last changed.
	activeAt change.Deadline
	// lanes has them all: named timers, then endpoints.
	lanes table.Queue[struct{}]
	// waiting has those with messages, by the id of their oldest, with the time of its arrival.
	waiting table.Lines[int64]
	// failed has those whose first message has failed, by the rank of that failure.
	failed table.Queue[*content.Failure]
	// deadlines has those with a lifetime, timer or delay.
	deadlines table.Queue[struct{}]
	// records is nil in a group that has had none.
	records *records
}

var emptyHeader header

func (h *header) fields(c *table.Codec) {
	h.state.fields(c)
	table.Number(c, &h.activeAt)
	table.Number(c, &h.depth)
	table.Number(c, &h.endpoints)
	table.Number(c, &h.timers)
	h.lanes.Fields(c, table.NoFields)
	h.waiting.Fields(c, table.NumberFields)
	h.failed.Fields(c, content.FailureFields)
	h.deadlines.Fields(c, table.NoFields)
	table.Pointer(c, &h.records, (*records).fields)
}

// next returns the lane whose turn it is. The group must have a message.
func (h *header) next() Lane {
	if first := h.failed.First(); first != nil {
		return laneAt(first.Place)
	}
	first, _ := h.waiting.First()
	return laneAt(first.Place)
}

// Summary is what it takes to schedule a group. The zero value is that of one that does not exist.
type Summary struct {
	Depth, Endpoints int
	// Priority is the highest among the waiting messages.
	Priority int
	// OldestID and OldestAt tell when the oldest of them arrived.
	OldestID uint64
	OldestAt int64
	// Failure is that of the message at the head, if it has failed.
	Failure *content.Failure
	// Deadline is when the next lifetime, timer, delay or TTL runs out.
	Deadline change.Deadline
	// Exists tells that the group holds anything at all.
	Exists, HasState bool
}

func (h *header) summary() Summary {
	if h == nil {
		return Summary{}
	}
	summary := Summary{Depth: h.depth, Endpoints: h.endpoints, Exists: true, HasState: h.state.Exists()}
	summary.Deadline = h.state.Deadline
	if first := h.deadlines.First(); first != nil {
		summary.Deadline = change.Earliest(summary.Deadline, change.Deadline(first.Rank))
	}
	if h.records.hasDropped() {
		// Erasing them is due at once.
		summary.Deadline = change.Earliest(summary.Deadline, h.activeAt)
	}
	if first := h.failed.First(); first != nil {
		summary.Failure = first.Value
	}
	if oldest := h.waiting.Earliest(); oldest != nil {
		_, summary.Priority = h.waiting.First()
		summary.OldestID = oldest.Rank
		summary.OldestAt = oldest.Value
	}
	return summary
}

// filing is where a lane stands in its group's queues. A rank of 0 means nowhere.
type filing struct {
	depth, priority int
	// timers is 0 or 1.
	timers   int
	oldestID uint64
	oldestAt int64
	failure  *content.Failure
	deadline change.Deadline
}

// refile brings the header up to date with one of its lanes.
func (g *group) refile(h *header, name Lane, before, after filing) {
	h.depth += after.depth - before.depth
	h.timers += after.timers - before.timers
	if before.oldestID != after.oldestID {
		from := table.Spot{Priority: before.priority, Place: name.at(before.oldestID)}
		to := table.Spot{Priority: after.priority, Place: name.at(after.oldestID)}
		h.waiting.Move(g.waiting, from, to, after.oldestAt)
	}
	if before.failure != after.failure {
		from := name.at(before.failure.OrZero().Rank)
		to := name.at(after.failure.OrZero().Rank)
		g.failed.Move(&h.failed, from, to, after.failure)
	}
	if before.deadline != after.deadline {
		g.deadlines.Move(&h.deadlines, name.at(before.deadline.Rank()), name.at(after.deadline.Rank()), struct{}{})
	}
}

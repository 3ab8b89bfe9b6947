package group

import (
	"cmp"
	"iter"
	"slices"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// records is the part of a header that only a group with records has. Copies of the header share it, so each
// change makes another.
type records struct {
	queue table.Queue[record]
	// restarted counts the numbers that earlier states have used. Ranks go on where numbers start again.
	restarted int64
	next      int64
	sum       uint32
	// dropped has what is yet to be erased, in order and apart.
	dropped []interval
}

type record struct {
	body content.Body
	at   int64
}

// interval is the numbers from one up to, but without, another.
type interval struct{ from, before int64 }

func (r *records) fields(c *table.Codec) {
	r.queue.Fields(c, (*record).fields)
	table.Number(c, &r.restarted)
	table.Number(c, &r.next)
	table.Number(c, &r.sum)
	table.Slice(c, &r.dropped, (*interval).fields)
}

func (r *record) fields(c *table.Codec) {
	r.body.Fields(c)
	table.Number(c, &r.at)
}

func (s *interval) fields(c *table.Codec) {
	table.Number(c, &s.from)
	table.Number(c, &s.before)
}

func (s interval) toProto() *events.RecordSpan {
	return &events.RecordSpan{From: s.from, Before: s.before}
}

var noRecords records

func (r *records) orNone() *records { return cmp.Or(r, &noRecords) }

func (r *records) hasDropped() bool { return r != nil && len(r.dropped) > 0 }

// firstRank leaves room below for the records that a snapshot numbers below 0.
const firstRank = 1 << 62

func (r *records) place(number int64) table.Place {
	return table.Place{Rank: uint64(firstRank + r.restarted + number)}
}

func (r *records) number(place table.Place) int64 { return int64(place.Rank) - firstRank - r.restarted }

func (h *header) editRecords() *records {
	h.records = new(*h.records.orNone())
	return h.records
}

// recordsIn yields the records of an interval, dropped or not.
func (all *Groups) recordsIn(r *records, numbers interval) iter.Seq2[int64, record] {
	return func(yield func(int64, record) bool) {
		if numbers.from >= numbers.before {
			return
		}
		for item := range all.recordPages.From(&r.queue, r.place(numbers.from)) {
			number := r.number(item.Place)
			if number >= numbers.before || !yield(number, item.Value) {
				return
			}
		}
	}
}

// chargeRecord counts a record's row as it comes, with a sign of 1, or goes, with -1.
func (g *group) chargeRecord(sign int) content.Account {
	const numberAndTimeBytes = 16
	account := content.Account{Name: g.name.Owner, Kind: content.GroupState}
	g.holdings.Charge(account, sign, len(g.name.Owner)+len(g.name.Name)+numberAndTimeBytes)
	return account
}

func (g *group) applyAppended(h *header, appended *events.RecordAppended) {
	r := h.editRecords()
	item := record{g.holdings.Hold(appended.Body, g.chargeRecord(1)), cmp.Or(appended.At, g.current.Time)}
	g.recordPages.Insert(&r.queue, r.place(appended.Number), item)
	r.next = appended.Number + 1
	r.sum = messages.RecordSum(g.current.Body(appended.Body))
}

func (g *group) applyDropped(h *header, dropped *events.RecordsDropped) {
	r := h.editRecords()
	r.dropped = withSpan(r.dropped, interval{dropped.Span.From, dropped.Span.Before})
	if dropped.WithState {
		for i := range r.dropped {
			r.dropped[i].from -= r.next
			r.dropped[i].before -= r.next
		}
		r.restarted += r.next
		r.next = 0
		r.sum = 0
	}
	g.applyErased(h, dropped.Erase)
}

// withSpan returns a copy of spans with one more, which takes in those that it touches.
func withSpan(spans []interval, added interval) []interval {
	byEnd := func(s interval, from int64) int { return cmp.Compare(s.before, from) }
	start, _ := slices.BinarySearchFunc(spans, added.from, byEnd)
	end := start
	for ; end < len(spans) && spans[end].from <= added.before; end++ {
		added = interval{min(added.from, spans[end].from), max(added.before, spans[end].before)}
	}
	return slices.Concat(spans[:start], []interval{added}, spans[end:])
}

func (g *group) applyErased(h *header, atMost uint32) {
	r := h.editRecords()
	for len(r.dropped) > 0 {
		number, item, found := g.firstRecordIn(r, r.dropped[0])
		if !found {
			r.dropped = r.dropped[1:]
			continue
		}
		if atMost == 0 {
			return
		}
		atMost--
		g.recordPages.Remove(&r.queue, r.place(number))
		g.holdings.Release(item.body, g.chargeRecord(-1))
	}
	if r.next == 0 {
		h.records = nil
	}
}

func (g *group) firstRecordIn(r *records, numbers interval) (_ int64, _ record, found bool) {
	for number, item := range g.recordsIn(r, numbers) {
		return number, item, true
	}
	return 0, record{}, false
}

func (h *header) applyRestated(restated *events.RecordsRestated) {
	r := h.editRecords()
	r.next = restated.Next
	r.sum = restated.Sum
	for _, numbers := range restated.Dropped {
		r.dropped = append(r.dropped, interval{numbers.From, numbers.Before})
	}
}

// hasValidRecords reports whether a group's records agree with their count, and are all dropped if it has no state.
func (all *Groups) hasValidRecords(h *header) bool {
	r := h.records
	if r == nil {
		return true
	}
	count := 0
	for item := range all.recordPages.All(&r.queue) {
		count++
		number := r.number(item.Place)
		holdsNumber := func(s interval) bool { return s.from <= number && number < s.before }
		isDropped := slices.ContainsFunc(r.dropped, holdsNumber)
		if number >= r.next || number < 0 && !isDropped {
			return false
		}
	}
	return count == r.queue.Len() && (h.state.Exists() || r.next == 0) && (r.next > 0 || r.hasDropped())
}

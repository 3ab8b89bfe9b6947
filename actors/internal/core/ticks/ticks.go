// Package ticks keeps how each schedule of the catalog stands: its last tick, its next, and whether it is paused.
package ticks

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Ticks are those of one broker. They are moments, so setting the clock back does not move them.
type Ticks struct {
	rows table.Table[table.Text, *events.ScheduleSet]
	// due has the schedules by their next ticks.
	due   *table.Cell[table.Queue[struct{}]]
	order *table.Order[struct{}]
}

// New adds the tables of ticks to a set.
func New(set *table.Set) *Ticks {
	const width = 32
	return &Ticks{
		rows:  table.New[table.Text](set, func(row **events.ScheduleSet, c *table.Codec) { table.Proto(c, row) }),
		due:   table.NewCell(set, table.PlacesFields),
		order: table.NewOrder(set, width, table.NoFields),
	}
}

// Of returns how a schedule stands, or nil.
func (t *Ticks) Of(schedule string) *events.ScheduleSet {
	if row := t.rows.Get(table.Text(schedule)); row != nil {
		return *row
	}
	return nil
}

// First returns the schedule whose tick comes next, and the time of that, which is 0 if there is none.
func (t *Ticks) First() (schedule string, at int64) {
	if first := t.due.Get().First(); first != nil {
		return first.Name, int64(first.Rank)
	}
	return "", 0
}

// Set applies the event.
func (t *Ticks) Set(set *events.ScheduleSet) {
	t.move(set.Schedule, set.NextAt)
	*t.rows.Edit(table.Text(set.Schedule)) = set
}

// Remove applies the event.
func (t *Ticks) Remove(removed *events.ScheduleRemoved) {
	t.move(removed.Schedule, 0)
	t.rows.Delete(table.Text(removed.Schedule))
}

func (t *Ticks) move(schedule string, to int64) {
	from := table.PlaceAt(uint64(t.Of(schedule).GetNextAt()), schedule)
	t.order.Move(t.due.Edit(), from, table.PlaceAt(uint64(to), schedule), struct{}{})
}

// Write gives the events that rebuild the ticks.
func (t *Ticks) Write(w content.Writer) {
	for _, row := range t.rows.All() {
		w.Add(&events.Event{Fact: &events.Event_ScheduleSet{ScheduleSet: *row}})
	}
}

// Check compares the order with the rows.
func (t *Ticks) Check() error {
	var places []table.Place
	for name, row := range t.rows.All() {
		places = append(places, table.PlaceAt(uint64((*row).NextAt), string(name)))
	}
	return t.order.Check("the order of ticks", t.due.Get(), places, false)
}

package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// changeSchedule follows a change of the catalog. A tick that is due stays unless the times have changed.
func (b *Broker) changeSchedule(name string, before *catalog.Catalog) {
	schedule, declared := b.catalog.Declared().Schedules[name]
	if !declared {
		removed := &events.ScheduleRemoved{Schedule: name}
		b.emit(&events.Event{Fact: &events.Event_ScheduleRemoved{ScheduleRemoved: removed}})
		return
	}
	old := before.Declared().Schedules[name]
	hasOtherTimes := old.Cron != schedule.Cron || old.Every != schedule.Every || old.Zone != schedule.Zone
	if hasOtherTimes || old.Broker != schedule.Broker {
		b.restartSchedule(name, b.ticks.Of(name).GetPaused())
	}
}

// restartSchedule has a schedule go on from now, or pauses it.
func (b *Broker) restartSchedule(name string, paused bool) {
	set := &events.ScheduleSet{Schedule: name, LastAt: b.ticks.Of(name).GetLastAt(), Paused: paused}
	if !paused {
		// The clock may have been set back since the last tick.
		set.NextAt = b.tickAfter(name, max(b.now, set.LastAt))
	}
	b.emitSchedule(set)
}

// rewindSchedules is for a clock that has been set back, to before ticks that were still to come.
func (b *Broker) rewindSchedules() {
	for _, name := range slices.Sorted(maps.Keys(b.catalog.Declared().Schedules)) {
		row := b.ticks.Of(name)
		if next := b.tickAfter(name, max(b.now, row.GetLastAt())); next != 0 && next < row.GetNextAt() {
			b.emitSchedule(&events.ScheduleSet{Schedule: name, NextAt: next, LastAt: row.LastAt})
		}
	}
}

// tickAfter returns 0 if there is none, or another broker runs the schedule.
func (b *Broker) tickAfter(name string, moment int64) int64 {
	timetable := b.catalog.Timetable(name)
	if timetable == nil || !catalog.RunsOn(b.catalog.Declared().Schedules[name].Broker, b.config.Name) {
		return 0
	}
	next := timetable.Next(events.Time(moment))
	if next.After(change.EndOfTime) {
		return 0
	}
	return events.Nanos(next)
}

func (b *Broker) emitSchedule(set *events.ScheduleSet) {
	b.emit(&events.Event{Fact: &events.Event_ScheduleSet{ScheduleSet: set}})
}

// nextTick returns 0 if there is none.
func (b *Broker) nextTick() int64 {
	_, at := b.ticks.First()
	if at == 0 {
		return 0
	}
	return max(at, b.clock.Time(b.ticksWaitUntil))
}

// fireTicks fires a few of those that are due, each in an entry that also moves its schedule on.
func (b *Broker) fireTicks() {
	// Their bodies may be large.
	const most = 16
	for range most {
		if !events.Due(b.nextTick(), b.now) {
			return
		}
		if b.checkDisk(Short) != nil {
			b.ticksWaitUntil = b.present() + change.Deadline(time.Second)
			return
		}
		b.fireTick(b.ticks.First())
	}
}

func (b *Broker) fireTick(name string, tick int64) {
	schedule := b.catalog.Declared().Schedules[name]
	timetable := b.catalog.Timetable(name)
	runningSince := b.clock.Time(b.runningSince)
	isMissed := tick < runningSince
	if isMissed && schedule.Missed != messages.MissedAll && timetable != nil {
		tick = events.Nanos(timetable.LastBefore(events.Time(runningSince), events.Time(tick)))
	}
	set := &events.ScheduleSet{Schedule: name, NextAt: b.tickAfter(name, tick), LastAt: tick}
	in := b.tickPost(name, events.Time(tick))
	if isMissed && schedule.Missed == messages.MissedNone {
		set.LastAt = b.ticks.Of(name).LastAt
		b.mustMakeEntry(in.cause(messages.VerbSchedule), func() { b.emitSchedule(set) }, nil)
		return
	}
	advanceAndPost := func(c *commit, op *messages.Op, result *messages.Result) *messages.Error {
		b.emitSchedule(set)
		return c.post(op, result)
	}
	_, _, refusal := b.accept(in, messages.VerbSchedule, advanceAndPost)
	if refusal != nil {
		b.mustMakeEntry(in.cause(messages.VerbSchedule), func() {
			b.emitSchedule(set)
			b.buryInbound(in, refusal)
		}, nil)
	}
}

func (b *Broker) tickPost(name string, tick time.Time) *Inbound {
	schedule := b.catalog.Declared().Schedules[name]
	if timetable := b.catalog.Timetable(name); timetable != nil {
		tick = tick.In(timetable.Zone())
	}
	in := &Inbound{Caller: Caller{Name: messages.FromSchedule, Client: name}}
	in.Commit = &messages.Commit{Ops: []messages.Op{catalog.TickOf(&schedule, tick)}}
	return in
}

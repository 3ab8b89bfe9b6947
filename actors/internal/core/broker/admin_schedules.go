package broker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) listSchedules(query *messages.SchedulesQuery) (*messages.Schedules, *messages.Error) {
	list := &messages.Schedules{Schedules: []messages.ScheduleStatus{}}
	pager, refusal := b.newPager(query.Page, &list.Paged)
	if refusal == nil && query.Name != "" {
		_, refusal = b.catalog.Schedule(query.Name)
	}
	if refusal != nil {
		return nil, refusal
	}
	if query.Ticks < 0 || query.Ticks > messages.MaxListedTicks {
		return nil, messages.BadRequest.Errorf("ticks must be from 1 to %d", messages.MaxListedTicks)
	}
	ticks := cmp.Or(query.Ticks, messages.DefaultListedTicks)
	// Finding a tick takes about as long as looking at an item.
	pager.scansLeft /= ticks
	for _, name := range slices.Sorted(maps.Keys(b.catalog.Declared().Schedules)) {
		if name < query.After || !matches(query.Name, name) {
			continue
		}
		shown := b.describeSchedule(name, ticks)
		if !pager.scan(name) || !pager.take(name, jsonsize.Measure(&shown)) {
			break
		}
		list.Schedules = append(list.Schedules, shown)
	}
	return list, nil
}

func (b *Broker) describeSchedule(name string, ticks int) messages.ScheduleStatus {
	row := b.ticks.Of(name)
	shown := messages.ScheduleStatus{
		Name: name, Schedule: b.catalog.Declared().Schedules[name], Paused: row.GetPaused(),
		LastTick: events.Time(row.GetLastAt()), NextTicks: []time.Time{},
	}
	shown.Body = messages.Body{}
	shown.Headers = nil
	for tick := row.GetNextAt(); tick > 0 && len(shown.NextTicks) < ticks; tick = b.tickAfter(name, tick) {
		shown.NextTicks = append(shown.NextTicks, events.Time(tick))
	}
	return shown
}

func (b *Broker) pauseSchedule(caller *Caller, request *messages.ScheduleChoice) *messages.Error {
	return b.setPaused(caller, messages.VerbSchedulePause, request.Name, true)
}

func (b *Broker) resumeSchedule(caller *Caller, request *messages.ScheduleChoice) *messages.Error {
	return b.setPaused(caller, messages.VerbScheduleResume, request.Name, false)
}

func (b *Broker) setPaused(caller *Caller, verb messages.Verb, name string, paused bool) *messages.Error {
	if _, refusal := b.catalog.Schedule(name); refusal != nil {
		return refusal
	}
	b.bulk(caller, verb, func(affected *tally) (bool, *messages.Error) {
		if b.ticks.Of(name).GetPaused() != paused {
			b.restartSchedule(name, paused)
			affected.add(name)
		}
		return true, nil
	})
	return nil
}

func (b *Broker) fireSchedule(caller *Caller, request *messages.ScheduleFire) *messages.Error {
	if _, refusal := b.catalog.Schedule(request.Name); refusal != nil {
		return refusal
	}
	in := b.tickPost(request.Name, *cmp.Or(request.At, new(b.Now())))
	if _, _, refusal := b.accept(in, messages.VerbScheduleFire, (*commit).post); refusal != nil {
		return refusal
	}
	b.answerAffected(caller, &tally{Count: 1, Sample: []string{request.Name}})
	return nil
}

package catalog

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // A container often has no zone data of its own.

	cron "github.com/netresearch/go-cron"

	"github.com/parley/parley/messages"
)

// Timetable gives the ticks of a schedule.
type Timetable struct {
	every time.Duration
	// cron is read on a wall clock that has no summer time, which is UTC. Its times are then placed in zone.
	cron *cron.SpecSchedule
	zone *time.Location
}

// As in the usual cron, a day matches if either its number or its day of the week does. The search
// for a tick must reach the next 29 February, which may be eight years off.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.DomL | cron.DowNth | cron.DowLast).WithMaxSearchYears(9)

func newTimetable(schedule *messages.Schedule) (*Timetable, *messages.Error) {
	zone, err := time.LoadLocation(schedule.Zone)
	switch {
	case err != nil, schedule.Zone == "Local":
		const rule = "%s is not the IANA name of a time zone, such as Europe/Berlin"
		return nil, at(messages.BadRequest.Errorf(rule, messages.Quote(schedule.Zone)), "zone")
	case (schedule.Cron == "") == (schedule.Every == 0):
		return nil, messages.BadRequest.Errorf("a schedule takes either cron or every")
	case schedule.Cron != "":
		spec, refusal := parseCron(schedule.Cron)
		return &Timetable{cron: spec, zone: zone}, at(refusal, "cron")
	case schedule.Every < messages.MinEvery || schedule.Every > messages.MaxDuration:
		const rule = "every must be from %s to %s"
		return nil, at(messages.BadRequest.Errorf(rule, messages.MinEvery, messages.MaxDuration), "every")
	}
	return &Timetable{every: time.Duration(schedule.Every), zone: zone}, nil
}

func parseCron(line string) (*cron.SpecSchedule, *messages.Error) {
	if strings.Contains(line, "TZ=") {
		return nil, messages.BadRequest.Errorf("give the time zone in zone, and not in the cron line")
	}
	parsed, err := cronParser.Parse(strings.TrimSpace(line))
	if err != nil {
		const rule = `%s is not a cron line, such as "0 9 1 * *" for minute, hour, day, month and day of the week: %s`
		problem := messages.Clip(err.Error(), messages.MaxNameBytes)
		return nil, messages.BadRequest.Errorf(rule, messages.Quote(line), problem)
	}
	spec, isSpec := parsed.(*cron.SpecSchedule)
	if !isSpec {
		return nil, messages.BadRequest.Errorf("%s names no times of day; for an interval, give every",
			messages.Quote(line))
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, messages.BadRequest.Errorf("%s names a day that never comes", messages.Quote(line))
	}
	return spec, nil
}

// Zone returns the schedule's.
func (t *Timetable) Zone() *time.Location { return t.zone }

// Next returns the first tick after a moment, or the zero time if there is none. An interval is counted from it.
func (t *Timetable) Next(after time.Time) time.Time {
	if t.cron == nil {
		return after.Add(t.every)
	}
	for wall := t.cron.Next(t.wallClock(after)); !wall.IsZero(); wall = t.cron.Next(wall) {
		if tick := t.firstMomentAt(wall); tick.After(after) {
			return tick
		}
	}
	return time.Time{}
}

// LastBefore returns the latest tick before a moment, given one tick that is before it.
func (t *Timetable) LastBefore(end, tick time.Time) time.Time {
	if t.cron == nil {
		return tick.Add((end.Sub(tick) - 1).Truncate(t.every))
	}
	isBefore := func(next time.Time) bool { return !next.IsZero() && next.Before(end) }
	// Looking back ever further spares a walk through all the ticks between.
	for back := time.Minute; back > 0 && end.Add(-back).After(tick); back *= 2 {
		if next := t.Next(end.Add(-back)); isBefore(next) {
			tick = next
			break
		}
	}
	for next := t.Next(tick); isBefore(next); next = t.Next(tick) {
		tick = next
	}
	return tick
}

// wallClock returns what the zone's clocks show at a moment, as a time in UTC.
func (t *Timetable) wallClock(moment time.Time) time.Time {
	_, offset := moment.In(t.zone).Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstMomentAt returns when the zone's clocks first show a time, or else when they jump past it.
func (t *Timetable) firstMomentAt(wall time.Time) time.Time {
	moment := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, t.zone)
	start, end := moment.ZoneBounds()
	switch shown := t.wallClock(moment); {
	case shown.After(wall):
		return start
	case shown.Before(wall):
		return end
	}
	_, offsetBefore := start.Add(-time.Second).In(t.zone).Zone()
	if earlier := wall.Add(-time.Duration(offsetBefore) * time.Second); earlier.Before(start) {
		return earlier
	}
	return moment
}

// Timetable returns that of a schedule, or nil if there is none or this machine cannot read it.
func (c *Catalog) Timetable(schedule string) *Timetable { return c.timetables[schedule] }

func timetablesOf(schedules map[string]messages.Schedule) map[string]*Timetable {
	all := map[string]*Timetable{}
	for name, schedule := range schedules {
		if timetable, refusal := newTimetable(&schedule); refusal == nil {
			all[name] = timetable
		}
	}
	return all
}

func completeSchedule(s messages.Schedule) messages.Schedule {
	s.Missed = cmp.Or(s.Missed, messages.MissedOne)
	s.Zone = cmp.Or(s.Zone, "UTC")
	if s.JSON != nil {
		s.JSON = encode(s.JSON)
	}
	return s
}

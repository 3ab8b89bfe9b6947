package catalog

import (
	"cmp"
	"maps"
	"time"

	"github.com/parley/parley/messages"
)

// Schedule returns one, or a refusal that names the nearest.
func (c *Catalog) Schedule(name string) (*messages.Schedule, *messages.Error) {
	schedule, found := c.declared.Schedules[name]
	if !found {
		return nil, messages.NotFound.Errorf("there is no schedule %s%s",
			messages.Quote(name), suggest(name, c.declared.Schedules))
	}
	return &schedule, nil
}

// TickOf returns the post that a schedule makes for a tick.
func TickOf(schedule *messages.Schedule, tick time.Time) messages.Op {
	headers := messages.Headers{}
	maps.Copy(headers, schedule.Headers)
	headers[messages.HeaderScheduled] = tick.Format(time.RFC3339Nano)
	return messages.Op{
		Kind: messages.OpPost, To: schedule.To, ToGroup: schedule.Group, Contract: schedule.Contract,
		Type: schedule.Type, Body: schedule.Body, Headers: headers,
	}
}

// checkSchedule makes sure that its posts will be accepted, since nobody would hear of a refusal.
func (c *Catalog) checkSchedule(name string) *messages.Error {
	schedule := c.declared.Schedules[name]
	if schedule.To == "" {
		return messages.BadRequest.Errorf("to is missing; it is the service or topic that gets the messages")
	}
	if c.timetables[name] == nil {
		_, refusal := newTimetable(&schedule)
		return refusal
	}
	longestTime := time.Unix(0, 1).In(time.FixedZone("", 3600))
	post := TickOf(&schedule, longestTime)
	badMissed := messages.CheckChoice("missed", schedule.Missed,
		messages.MissedOne, messages.MissedAll, messages.MissedNone)
	refusal := cmp.Or(
		messages.CheckName("schedule", name),
		at(badMissed, "missed"),
		at(messages.CheckChosenID("group", schedule.Group), "group"),
		c.checkEntrance(schedule.To, schedule.Contract, schedule.Type),
		c.checkRunner(schedule.Broker, messages.FromSchedule, schedule.To),
		// The size of the catalog bounds that of the body.
		post.Validate(messages.Limits{PayloadBytes: messages.MaxEntryBytes}))
	if refusal != nil {
		return refusal
	}
	for _, receiver := range c.Receivers(schedule.To) {
		messageType, refusal := c.openingType(cmp.Or(schedule.Contract, c.FirstContract(receiver)), schedule.Type)
		if refusal != nil {
			return refusal
		}
		if refusal := c.CheckBody(messageType, &schedule.Body); refusal != nil {
			return at(refusal, "body")
		}
	}
	return nil
}

func (c *Catalog) openingType(contract, messageType string) (string, *messages.Error) {
	if contract == messages.DefaultContract {
		return ResolveType(nil, messages.Initiator, messageType)
	}
	return ResolveType(c.Terms(contract), messages.Initiator, messageType)
}

package replay

import (
	"sort"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// This file has the words for where posts come from: schedules and topics.

func (f *Fact) scheduleSet(set *events.ScheduleSet) {
	f.Schedule = set.Schedule
	f.Paused = set.Paused
	f.Due = events.Time(set.NextAt)
	f.setText(ScheduleSet, "schedule %s %s", quoteName(f.Schedule), f.nextTick())
}

func (f *Fact) nextTick() string {
	switch {
	case f.Paused:
		return "is paused"
	case f.Due.IsZero():
		return "has no more ticks"
	default:
		return "next ticks at " + formatTime(f.Due)
	}
}

// describeTick is for an entry that a schedule made.
func describeTick(entry *events.Entry) string {
	schedule := "schedule " + quoteName(entry.Cause.Client)
	if messages.Verb(entry.Cause.Verb) == messages.VerbScheduleFire {
		return "an operator fired " + schedule
	}
	for _, event := range entry.Events {
		if message := event.Message(); message != nil {
			return schedule + " ticked for " + message.Headers[messages.HeaderScheduled]
		}
	}
	return schedule + " passed over the ticks that it had missed"
}

// fanoutOf returns the post to a topic with which an entry began a dialog, or nil.
func (s RawEntry) fanoutOf(dialog uint64) *events.Fanout {
	fanouts := s.Cause.GetFanouts()
	i := sort.Search(len(fanouts), func(i int) bool { return fanouts[i].LastDialog >= dialog })
	if i == len(fanouts) || dialog < fanouts[i].FirstDialog {
		return nil
	}
	return fanouts[i]
}

func (s RawEntry) topicOf(dialog uint64) string { return s.fanoutOf(dialog).GetTopic() }

func (f *Fact) throughTopic() string {
	if f.Topic == "" {
		return ""
	}
	return " through topic " + quoteName(f.Topic)
}

package catalog

import (
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func timetableOf(t *testing.T, cron, zone string) *Timetable {
	t.Helper()
	timetable, refusal := newTimetable(&messages.Schedule{Cron: cron, Zone: zone})
	if refusal != nil {
		t.Fatal(refusal)
	}
	return timetable
}

func TestTicksFollowTheClocksOfTheirZone(t *testing.T) {
	for _, c := range []struct {
		what, cron, zone, after string
		want                    []string
	}{
		{"a skipped time", "30 2 * * *", "Europe/Berlin", "2030-03-30T12:00:00Z",
			[]string{"2030-03-31T03:00:00+02:00", "2030-04-01T02:30:00+02:00"}},
		{"several skipped times", "*/30 * * * *", "America/New_York", "2030-03-10T06:15:00Z",
			[]string{"2030-03-10T01:30:00-05:00", "2030-03-10T03:00:00-04:00", "2030-03-10T03:30:00-04:00"}},
		{"a repeated time", "30 2 * * *", "Europe/Berlin", "2030-10-26T12:00:00Z",
			[]string{"2030-10-27T02:30:00+02:00", "2030-10-28T02:30:00+01:00"}},
		{"a start within the repeat", "30 * * * *", "America/New_York", "2030-11-03T06:10:00Z",
			[]string{"2030-11-03T02:30:00-05:00"}},
		{"a skipped midnight", "@daily", "America/Santiago", "2024-09-07T12:00:00Z",
			[]string{"2024-09-08T01:00:00-03:00", "2024-09-09T00:00:00-03:00"}},
		{"a skipped day", "0 12 * * *", "Pacific/Apia", "2011-12-29T23:00:00Z",
			[]string{"2011-12-31T00:00:00+14:00", "2011-12-31T12:00:00+14:00"}},
		{"either kind of day", "0 0 2 * MON", "", "2030-01-01T00:00:00Z",
			[]string{"2030-01-02T00:00:00Z", "2030-01-07T00:00:00Z"}},
		{"the last day", "0 0 L * *", "", "2032-02-01T00:00:00Z", []string{"2032-02-29T00:00:00Z"}},
		{"the last Friday", "0 0 * * FRI#L", "", "2030-01-01T00:00:00Z", []string{"2030-01-25T00:00:00Z"}},
		{"a leap day after eight years", "0 0 29 2 *", "", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
	} {
		timetable := timetableOf(t, c.cron, c.zone)
		tick, err := time.Parse(time.RFC3339, c.after)
		var got []string
		for range c.want {
			tick = timetable.Next(tick)
			got = append(got, tick.In(timetable.Zone()).Format(time.RFC3339))
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v (%v); want %v", c.what, got, err, c.want)
		}
	}
}

func TestTheLastMissedTickIsTheOneThatAWalkFinds(t *testing.T) {
	start := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	for _, timetable := range []*Timetable{
		timetableOf(t, "*/20 2 * * SUN", "Europe/Berlin"),
		timetableOf(t, "0 9 1 * *", "Asia/Kolkata"),
		{every: 7 * time.Hour},
	} {
		first := timetable.Next(start)
		for tick, count := first, 0; count < 40; count++ {
			next := timetable.Next(tick)
			for _, end := range []time.Time{tick.Add(time.Nanosecond), next} {
				if got := timetable.LastBefore(end, first); !got.Equal(tick) {
					t.Fatalf("the last before %v is %v; want %v", end, got, tick)
				}
			}
			tick = next
		}
	}
}

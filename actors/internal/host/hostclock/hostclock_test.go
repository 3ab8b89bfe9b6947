package hostclock

import (
	"log/slog"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

const year = 365 * 24 * time.Hour

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// machine is a host whose clock is wrong by some amount.
type machine struct {
	awake, asleep, wrongBy time.Duration
}

func (m *machine) trueTime() time.Time { return start.Add(m.awake + m.asleep) }

func (m *machine) Now() (time.Time, time.Duration) { return m.trueTime().Add(m.wrongBy), m.awake }

func (m *machine) Uptime() time.Duration { return time.Hour + m.awake + m.asleep }

// step changes the machine, and says how far the clock must then be from the true time.
type step struct {
	pass, sleep, wrongBy, want time.Duration
}

func TestALeapIsBelievedOnlyOnceItHasLasted(t *testing.T) {
	const almost = messages.ClockPatience - time.Second
	for name, steps := range map[string][]step{
		"ahead for two seconds":  {{wrongBy: year}, {pass: 2 * time.Second, wrongBy: year}, {}, {pass: time.Hour}},
		"behind for two seconds": {{wrongBy: -year}, {pass: 2 * time.Second, wrongBy: -year}, {}, {pass: time.Hour}},
		"ahead for good": {
			{wrongBy: year}, {pass: almost, wrongBy: year}, {pass: time.Second, wrongBy: year, want: year},
		},
		"ahead twice": {{wrongBy: year}, {pass: almost}, {wrongBy: year}, {pass: almost, wrongBy: year}},
		"ahead by another amount": {
			{wrongBy: time.Hour}, {pass: almost, wrongBy: year}, {pass: almost, wrongBy: year},
		},
		"a small step":       {{wrongBy: time.Second, want: time.Second}},
		"a night's sleep":    {{sleep: 8 * time.Hour}, {pass: time.Minute}, {sleep: time.Minute}},
		"a sleep and a leap": {{sleep: 8 * time.Hour, wrongBy: year}, {pass: time.Second}},
	} {
		host := &machine{}
		clock := New(host, slog.New(slog.DiscardHandler))
		for i, step := range steps {
			host.awake += step.pass
			host.asleep += step.sleep
			host.wrongBy = step.wrongBy
			if got := clock.Now().Sub(host.trueTime()); got != step.want {
				t.Errorf("%s, step %d: the clock is off by %v; want %v", name, i, got, step.want)
			}
			hostTime, left := clock.Doubt()
			if !hostTime.Equal(host.trueTime().Add(host.wrongBy)) || (left > 0) != (step.want != step.wrongBy) {
				t.Errorf("%s, step %d: the host's time is given as %v, doubted for %v", name, i, hostTime, left)
			}
		}
	}
}

func TestAStartBelievesOnlyPlausibleDowntime(t *testing.T) {
	for _, test := range []struct{ down, wrongBy, want time.Duration }{
		{down: messages.PlausibleDowntime},
		{down: time.Minute, wrongBy: year, want: -time.Minute},
		{down: time.Minute, wrongBy: -50 * year, want: -50 * year},
	} {
		host := &machine{wrongBy: test.wrongBy}
		clock := New(host, slog.New(slog.DiscardHandler))
		clock.Resume(start.Add(-test.down))
		if got := clock.Now().Sub(start); got != test.want {
			t.Errorf("%+v: the clock is off by %v", test, got)
		}
	}
}

func TestAClockThatIsPutRightAfterTheStartIsBelievedAtOnce(t *testing.T) {
	for _, wrongBy := range []time.Duration{year, -50 * year} {
		host := &machine{wrongBy: wrongBy}
		clock := New(host, slog.New(slog.DiscardHandler))
		clock.Resume(start.Add(-time.Hour))
		host.awake, host.wrongBy = time.Minute, 0
		if got := clock.Now(); !got.Equal(host.trueTime()) {
			t.Errorf("after being wrong by %v, the clock shows %v; want %v", wrongBy, got, host.trueTime())
		}
	}
}

func TestTheSystemsClocksAgree(t *testing.T) {
	clock := New(System{}, slog.New(slog.DiscardHandler))
	before := time.Now()
	now := clock.Now()
	if now.Before(before) || now.After(time.Now()) || (System{}).Uptime() <= 0 {
		t.Errorf("got %v just after %v, with an uptime of %v", now, before, System{}.Uptime())
	}
}

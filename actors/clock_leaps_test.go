package actors_test

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/internal/host/hostclock"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const year = 365 * 24 * time.Hour

// faultyHost stands still but for what a test adds, and its clock is wrong by some amount.
type faultyHost struct {
	start          time.Time
	awake, wrongBy atomic.Int64
}

func (h *faultyHost) trueTime() time.Time { return h.start.Add(h.Uptime()) }

func (h *faultyHost) Now() (time.Time, time.Duration) {
	return h.trueTime().Add(time.Duration(h.wrongBy.Load())), h.Uptime()
}

func (h *faultyHost) Uptime() time.Duration { return time.Duration(h.awake.Load()) }

// leapSite is a broker on a faulty host.
type leapSite struct {
	*actors.Broker
	t      *testing.T
	host   *faultyHost
	admin  *client.Admin
	caller *client.Client
}

func startOnHost(t *testing.T, dir string, host *faultyHost) *leapSite {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	config := actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Logger: quiet, Clock: hostclock.New(host, quiet)}
	broker := must(actors.Start(t.Context(), config))
	t.Cleanup(func() { must(0, broker.Stop()) })
	conn := must(broker.Connect())
	return &leapSite{broker, t, host, client.NewAdmin(conn), client.New(conn, "a")}
}

// pass lets time go by, after which the host's clock is wrong by this much, and returns the status.
func (s *leapSite) pass(span, wrongBy time.Duration) *messages.Status {
	s.host.awake.Add(int64(span))
	s.host.wrongBy.Store(int64(wrongBy))
	must(0, s.Settle(s.t.Context()))
	return must(s.admin.Status(s.t.Context(), messages.StatusQuery{}))
}

// setKey returns the position of the change. The key lasts an hour.
func (s *leapSite) setKey(key string) uint64 {
	command := messages.StateCommand{Command: messages.Increment, Key: key, TTL: messages.Duration(time.Hour)}
	return must(s.caller.State(s.t.Context(), command)).Version
}

func newFaultyHost() *faultyHost { return &faultyHost{start: time.Now().Add(-24 * time.Hour).Round(0)} }

func TestAClockThatIsBrieflyWrongExpiresNothing(t *testing.T) {
	t.Parallel()
	host := newFaultyHost()
	dir := t.TempDir()
	s := startOnHost(t, dir, host)
	s.setKey("k")
	wantDoubt := func(status *messages.Status) {
		t.Helper()
		if status.Keys != 1 || !status.Time.Equal(host.trueTime()) || status.Clock == nil ||
			status.Clock.HostTime.Sub(status.Time) != year || status.Clock.DoubtedFor == 0 {
			t.Fatalf("a year ahead, the status is %+v with the clock %+v", status, status.Clock)
		}
	}
	wantDoubt(s.pass(0, year))
	must(0, s.Stop())

	s = startOnHost(t, dir, host)
	wantDoubt(s.pass(2*time.Second, year))
	status := s.pass(time.Second, 0)
	if status.Keys != 1 || status.Clock != nil || !status.Time.Equal(host.trueTime()) {
		t.Fatalf("once the clock is right, the status is %+v", status)
	}
}

func TestAResetUndoesALeapThatWasBelieved(t *testing.T) {
	t.Parallel()
	host := newFaultyHost()
	s := startOnHost(t, t.TempDir(), host)
	positions := map[time.Time]uint64{host.trueTime(): s.setKey("before")}
	s.pass(time.Minute, year)
	ahead := s.pass(messages.ClockPatience, year)
	if ahead.Clock != nil || ahead.Keys != 0 {
		t.Fatalf("a leap that has lasted gives the status %+v", ahead)
	}
	positions[ahead.Time] = s.setKey("during")
	if status := s.pass(time.Minute, 0); status.Clock == nil {
		t.Fatal("the status does not show that the broker is ahead")
	}
	must(0, s.Snapshot(t.Context()))

	must(s.admin.ResetClock(t.Context(), messages.ClockReset{}))
	if status := s.pass(time.Minute, 0); status.Clock != nil || !status.Time.Equal(host.trueTime()) {
		t.Fatalf("after a reset, the status is %+v", status)
	}
	positions[host.trueTime()] = s.setKey("after")
	history := replay.New(s.Journal(), messages.DefaultBroker)
	for at, want := range positions {
		if got := must(history.At(t.Context(), replay.AtTime(at))).Position; got != want {
			t.Errorf("%v is at position %d; want %d", at, got, want)
		}
	}
	if keys := s.pass(57*time.Minute, 0).Keys; keys != 2 {
		t.Errorf("%d keys last almost their hour; want 2", keys)
	}
	if keys := s.pass(time.Minute, 0).Keys; keys != 1 {
		t.Errorf("%d keys are left once that of the leap has had its hour; want 1", keys)
	}
	must(0, s.Verify(t.Context()))
}

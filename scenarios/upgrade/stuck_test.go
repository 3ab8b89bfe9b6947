package upgrade

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
)

// A release left such dialogs for good. Of the two here, only a snapshot has one, and only records the other.
func TestStuckDialogsGoByThemselves(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released build) {
		server := process.ServeWith(t, process.Config{Binary: released.binary, Flags: trimming})
		w := wire{t, server.Connect()}
		w.ask("admin.apply", `{"services":{"a":{},"b":{}}}`)
		stuckAt := leaveStuckDialog(w, 1)
		w.awaitStatus("a trim", func(status messages.Status) bool {
			value := strings.Repeat("x", 64<<10)
			w.ask("api.state.a", `{"command":"AddOrUpdate","key":"k","value":%q,"ttl":"1h"}`, value)
			return status.Resources.OldestPosition > stuckAt
		})
		server.SetFlags()
		server.Restart()
		leaveStuckDialog(wire{t, server.Connect()}, 2)
		server.Stop()

		clock := actors.NewManualClock(time.Now().Add(time.Duration(messages.Linger) - time.Hour))
		broker, err := actors.Start(t.Context(), actors.Config{
			DataDir: server.DataDir(), Listen: "127.0.0.1:0", Clock: clock, Logger: slog.New(slog.DiscardHandler),
		})
		must(t, err)
		defer func() { must(t, broker.Stop()) }()
		conn, err := broker.Connect()
		must(t, err)
		for _, want := range []struct{ sides, letters int }{{4, 0}, {0, 2}} {
			must(t, broker.Settle(t.Context()))
			if got := (wire{t, conn}).status(); got.Endpoints != want.sides || got.DeadLetters != want.letters {
				t.Errorf("at %s the broker has %+v; want %+v", clock.Now(), got.Totals, want)
			}
			clock.Advance(time.Hour)
		}
		must(t, broker.Verify(t.Context()))
	})
}

// leaveStuckDialog returns the position by which both of its sides have their errors.
func leaveStuckDialog(w wire, count int) uint64 {
	w.t.Helper()
	w.ask("api.commit.a", `{"ops":[{"op":"begin","to":"b","lifetime":"1ms"},{"op":"send","body":"unread"}]}`)
	const messagesOfEach = 3
	w.awaitStatus("the errors", func(status messages.Status) bool { return status.Messages == count*messagesOfEach })
	return w.status().Position
}

package leader

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

// mendHistory checks what a start from the store did not read, which the next rebuild would need.
// While the store still has the state, new snapshots make damage there harmless.
func (l *Leader) mendHistory(ctx context.Context) {
	const retryInterval = 10 * time.Second
	if l.state.Resumed.Sequence == 0 {
		return
	}
	for ; ctx.Err() == nil; background.Pause(ctx, retryInterval) {
		flaw, err := rebuild.FindFlaw(ctx, l.config.Journal.Reader().Metered(0, throttle(ctx)), l.state.Resumed)
		if err != nil {
			if ctx.Err() == nil {
				l.config.Logger.Warn("history could not be checked; trying again", "error", err)
			}
			continue
		}
		if flaw != nil {
			l.config.Logger.Error("history is damaged, so new snapshots are taken; no state is lost",
				"problem", flaw.Problem)
			l.keeper.Mend(flaw.Snapshot)
		}
		return
	}
}

// throttle returns what keeps a long reading slow, since requests come first. It goes by bytes and not by the reader's
// time, because NATS does most of the work on other goroutines.
func throttle(ctx context.Context) func(done, _ uint64) {
	const stepBytes, restForStep = 1 << 20, 40 * time.Millisecond
	var restedAt uint64
	return func(done, _ uint64) {
		steps := (done - restedAt) / stepBytes
		if steps > 0 {
			background.Pause(ctx, time.Duration(steps)*restForStep)
			restedAt = done
		}
	}
}

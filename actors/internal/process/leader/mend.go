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

// throttle returns what keeps a long reading to a fifth of the time, since requests come first.
func throttle(ctx context.Context) func(_, _ uint64) {
	const work, rest = 10 * time.Millisecond, 40 * time.Millisecond
	rested := time.Now()
	return func(_, _ uint64) {
		if time.Since(rested) > work {
			background.Pause(ctx, rest)
			rested = time.Now()
		}
	}
}

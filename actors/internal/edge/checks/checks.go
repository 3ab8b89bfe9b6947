// Package checks runs the costly checks of bodies on all cores, beside the broker. A request that
// waits for one holds up only the later requests of its own caller.
package checks

import (
	"log/slog"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/messages"
)

// Finish makes an item's costly checks. If one panics, the item is refused.
func Finish(logger *slog.Logger, item *broker.Item) {
	failure := inbound.Guard(logger, func() *messages.Error {
		item.Verdicts.Finish()
		return nil
	})
	if failure != nil {
		item.Refusal = failure
	}
}

// FinishAll is [Finish] for what a source has read, on all cores.
func FinishAll(logger *slog.Logger, read []broker.Sourced) {
	var running errgroup.Group
	running.SetLimit(runtime.GOMAXPROCS(0))
	for _, step := range read {
		if step.Message != nil && step.Message.Verdicts.Unfinished() {
			running.Go(func() error {
				Finish(logger, &step.Message.Item)
				return nil
			})
		}
	}
	_ = running.Wait() // None returns an error.
}

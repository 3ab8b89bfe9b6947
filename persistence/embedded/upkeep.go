package embedded

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	upkeepInterval = time.Second
	// failedTaskPause keeps a fault that lasts from filling the log.
	failedTaskPause = 30 * time.Second
)

// upkeep looks after a server's files in the background.
type upkeep struct {
	log     *slog.Logger
	running context.Context
	cancel  context.CancelFunc
	group   sync.WaitGroup
}

func newUpkeep(log *slog.Logger) *upkeep {
	u := &upkeep{log: log}
	u.running, u.cancel = context.WithCancel(context.Background())
	return u
}

// repeat runs a task now, and then at an interval until stop.
func (u *upkeep) repeat(interval time.Duration, failureMessage string, task func(context.Context) error) {
	u.group.Go(func() {
		for u.running.Err() == nil {
			pause := interval
			if err := task(u.running); err != nil && u.running.Err() == nil {
				u.log.Error(failureMessage, "error", err)
				pause = max(interval, failedTaskPause)
			}
			select {
			case <-u.running.Done():
			case <-time.After(pause):
			}
		}
	})
}

func (u *upkeep) stop() {
	u.cancel()
	u.group.Wait()
}

package worker

import (
	"sync/atomic"

	"github.com/parley/parley/actors/internal/host/background"
)

// ReaderLimit bounds the turns that run at once, as [MaxReaders] does, but can be changed while the
// worker runs. It serves one worker at a time. See [WithReaderLimit].
type ReaderLimit struct {
	count  atomic.Int64
	raised chan struct{}
}

// NewReaderLimit returns a limit that starts at count.
func NewReaderLimit(count int) *ReaderLimit {
	limit := &ReaderLimit{raised: make(chan struct{}, 1)}
	limit.Set(count)
	return limit
}

// Set changes the limit, which is at least 1. Turns that are running, or have been asked for, go on.
func (l *ReaderLimit) Set(count int) {
	now := int64(max(1, count))
	if l.count.Swap(now) < now {
		background.Signal(l.raised)
	}
}

// Get returns the limit.
func (l *ReaderLimit) Get() int { return int(l.count.Load()) }

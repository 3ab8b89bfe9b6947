package relay

import (
	"cmp"
	"context"

	"github.com/parley/parley/messages"
)

const (
	// maxPullBytes is the size at which larger pulls are no faster.
	maxPullBytes = 8 << 20
	minPullBytes = 64 << 10
)

// pullShare divides the memory for pulled messages among the sources.
type pullShare struct {
	bytes   int
	sources func() int
	// oversize is a semaphore for the pulls of one message that is larger than its source's share.
	oversize chan struct{}
}

func newPullShare(config *Config) *pullShare {
	bytes := cmp.Or(config.PulledBytes, messages.MaxAdmittedBytes)
	return &pullShare{
		bytes:    bytes,
		sources:  func() int { return len(config.Engine.Catalog().Declared().Sources) },
		oversize: make(chan struct{}, max(1, bytes/max(1, config.Limits().BodyBytes()))),
	}
}

// pullBytes returns how much one pull may ask for.
func (s *pullShare) pullBytes() int {
	return min(max(s.bytes/max(1, s.sources()), minPullBytes), maxPullBytes)
}

func (s *pullShare) enterOversize(ctx context.Context) error {
	select {
	case s.oversize <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *pullShare) leaveOversize() { <-s.oversize }

package replay

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
)

// stateCache holds the states that were used last, and lends them one at a time.
type stateCache struct {
	most int
	// lock guards states, whose last was used most lately.
	lock   *semaphore.Weighted
	states []*state
}

func newStateCache(most int) *stateCache {
	return &stateCache{most: most, lock: semaphore.NewWeighted(1)}
}

// withState calls use with a state that covers a subject, as it was at a point.
func (h *History) withState(ctx context.Context, of subject, at Point, use func(*state) error) error {
	// A question about one group does not wait for a whole state.
	cache := h.narrow
	if of.isWide() {
		cache = h.wide
	}
	if err := cache.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer cache.lock.Release(1)
	s := cache.take(of, at.Position)
	if s == nil || s.Position() != at.Position {
		cache.shrink(cache.most - 1)
		earlier := s
		var err error
		s, err = searching(ctx, h, func(sr *search) (*state, error) {
			defer func() { earlier = nil }()
			return sr.rebuild(ctx, of, at.Position, earlier)
		})
		if earlier != nil {
			earlier.close()
		}
		if err != nil {
			return err
		}
	}
	if s.standing != at {
		s.StandAt(at.Time)
		s.standing = at
	}
	err := use(s)
	if s.Err() != nil {
		s.close()
		return withoutStack(s.Err())
	}
	cache.states = append(cache.states, s)
	return err
}

// take takes out the furthest state that has a subject and is not past a position, if there is one.
func (c *stateCache) take(of subject, position uint64) (best *state) {
	for _, s := range c.states {
		if s.leadsTo(of, position) && (best == nil || s.Position() > best.Position()) {
			best = s
		}
	}
	c.states = slices.DeleteFunc(c.states, func(s *state) bool { return s == best })
	return best
}

// leadsTo reports whether a state has a subject, and can be brought to a position.
func (s *state) leadsTo(of subject, position uint64) bool {
	if s.backlog.count() > 0 {
		// It could not go on if its posts had been trimmed meanwhile.
		return of.frontOnly && s.filter.covers(of) && s.Position() == position
	}
	return s.filter.covers(of) && s.Position() <= position
}

// shrink closes all but the latest states.
func (c *stateCache) shrink(kept int) {
	for len(c.states) > kept {
		c.states[0].close()
		c.states = slices.Delete(c.states, 0, 1)
	}
}

// Close waits for the questions that are using states, and frees the memory and the temporary files of
// all that are kept. A later question rebuilds what it needs.
func (h *History) Close() {
	for _, cache := range []*stateCache{h.wide, h.narrow} {
		_ = cache.lock.Acquire(context.Background(), 1) // Only a context can fail it.
		cache.shrink(0)
		cache.lock.Release(1)
	}
}

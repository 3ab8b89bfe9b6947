package replay

import (
	"context"
	"sync"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// secrets gathers from the indexes which keys have been secret.
type secrets struct {
	mutex sync.Mutex
	// until holds, by a key's hash, the last version that was secret.
	until map[uint64]uint64
	// noted holds the names of the snapshots whose indexes it has seen.
	noted map[string]bool
}

func (s *secrets) note(stretch *events.Stretch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key, version := range stretch.Secrets {
		s.until[key] = max(s.until[key], version)
	}
}

// noteAll tells that every stretch of a segment has been noted.
func (s *secrets) noteAll(of segment) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if of.snapshot != nil {
		s.noted[of.snapshot.Name] = true
	}
}

func (s *secrets) knows(of segment) bool {
	if note := of.note(); note != nil && !note.HasSecrets {
		return true
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return of.snapshot != nil && s.noted[of.snapshot.Name]
}

// Mask tells which values must not be shown, beside those whose own events say secret.
type Mask struct{ secrets *secrets }

// Hides reports whether a key is secret at or after the version that has a value. The
// global scope's name is empty.
func (m Mask) Hides(scope, key string, version uint64) bool {
	m.secrets.mutex.Lock()
	defer m.secrets.mutex.Unlock()
	until, found := m.secrets.until[index.Secret(scope, key)]
	return found && version <= until
}

// Mask returns the mask for the values that keys had at a position or later. Whoever shows what
// [History.Scan] gives must use it.
func (h *History) Mask(ctx context.Context, from uint64) (Mask, error) {
	return searching(ctx, h, func(sr *search) (Mask, error) { return sr.mask(ctx, from) })
}

func (sr *search) mask(ctx context.Context, from uint64) (Mask, error) {
	for first := sr.segmentOf(from); sr.secretsFrom > first; sr.secretsFrom-- {
		if s := sr.segments[sr.secretsFrom-1]; !sr.secrets.knows(s) {
			if err := sr.eachStretch(ctx, s, withoutTerms, func(*events.Stretch) error { return nil }); err != nil {
				return Mask{}, err
			}
		}
	}
	return Mask{&sr.secrets}, nil
}

package program

import "sync"

// maxSuspects is well above the turns that can be held at once.
const maxSuspects = 1 << 18

// suspects are the ids of messages that were in a process or an endpoint when it failed. Each gets a process or
// a connection to itself until it has had an answer, so that a failure is counted against the message that causes it.
type suspects struct {
	mutex sync.Mutex
	ids   map[string]bool
}

func (s *suspects) has(id string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.ids[id]
}

func (s *suspects) add(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// Those that were parked, or that another worker took, never leave by themselves.
	if s.ids == nil || len(s.ids) >= maxSuspects {
		s.ids = map[string]bool{}
	}
	s.ids[id] = true
}

func (s *suspects) remove(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.ids, id)
}

package client

import (
	"crypto/rand"
	"strconv"
	"sync"

	"github.com/parley/parley/messages"
)

// slots hands out request ids. An id serves one request at a time under a rising seq, which tells
// the broker that the last reply was seen. So the broker remembers as many replies as there have
// been requests in flight, whatever their rate.
type slots struct {
	mutex  sync.Mutex
	prefix string
	made   int
	free   []messages.Identity
}

func (s *slots) take() messages.Identity {
	const randomLetters = 16
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		slot := s.free[last]
		s.free = s.free[:last]
		slot.Seq++
		return slot
	}
	s.made++
	if s.prefix == "" {
		s.prefix = rand.Text()[:randomLetters] + "."
	}
	return messages.Identity{ID: s.prefix + strconv.Itoa(s.made), Seq: 1}
}

// put frees a slot, if it is one.
func (s *slots) put(slot messages.Identity) {
	if slot.ID != "" {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.free = append(s.free, slot)
	}
}

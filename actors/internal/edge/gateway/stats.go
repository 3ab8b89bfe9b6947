package gateway

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/metrics"
	"github.com/parley/parley/messages"
)

// verbs are the kinds of request. The first stands for none, as for an announcement.
var verbs = [...]struct{ area, name string }{
	{},
	{"api", "commit"}, {"api", "batch"}, {"api", "receive"}, {"api", "state"}, {"api", "rollback"}, {"api", "renew"},
	{"post", "post"}, {"call", "call"}, {"admin", "admin"}, {"read", "read"},
}

// Stats counts NATS messages by verb. The zero value is ready, and outlives a gateway.
type Stats struct {
	counts [len(verbs)]struct {
		requests, refusals, nanoseconds atomic.Int64
		// lastCode stands in for the last message, which may hold another service's names.
		lastCode atomic.Pointer[messages.Code]
	}
	once     sync.Once
	requests *metrics.Requests
}

// Requests returns the counts for Prometheus.
func (s *Stats) Requests() *metrics.Requests {
	s.once.Do(func() {
		var names []string
		for _, verb := range verbs[1:] {
			names = append(names, verb.name)
		}
		s.requests = metrics.NewRequests(names)
	})
	return s.requests
}

// verbIndex returns the index of a request's kind in verbs.
func verbIndex(area, rest string) int {
	name, _, _ := strings.Cut(rest, ".")
	for i, verb := range verbs {
		if verb.area == area && (area != "api" || verb.name == name) {
			return i
		}
	}
	return 0
}

func (s *Stats) arrive(verb int) {
	if verb != 0 {
		s.counts[verb].requests.Add(1)
		s.Requests().Arrive(verbs[verb].name)
	}
}

func (s *Stats) answer(to *broker.Caller, refusal *messages.Error, batch []messages.Reply) {
	if to.Verb == 0 {
		return
	}
	counts := &s.counts[to.Verb]
	name := verbs[to.Verb].name
	took := time.Since(to.Arrived)
	counts.nanoseconds.Add(int64(took))
	s.Requests().Answer(name, took)
	for i := range batch {
		if batch[i].Error != nil {
			s.Requests().Refuse(name, batch[i].Error.Code)
		}
	}
	if refusal != nil {
		s.Requests().Refuse(name, refusal.Code)
		counts.refusals.Add(1)
		counts.lastCode.Store(new(refusal.Code))
	}
}

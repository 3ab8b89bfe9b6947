package gateway

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/metrics"
	"github.com/parley/parley/messages"
)

// endpoints are the kinds of request. The first stands for none, as for an announcement.
var endpoints = [...]struct{ area, name string }{
	{}, {"api", "commit"}, {"api", "batch"}, {"api", "receive"}, {"api", "state"}, {"api", "rollback"}, {"api", "renew"},
	{"post", "post"}, {"call", "call"}, {"admin", "admin"},
}

// Stats counts NATS messages by endpoint. The zero value is ready, and outlives a gateway.
type Stats struct {
	counts [len(endpoints)]struct {
		requests, refusals, nanoseconds atomic.Int64
		// lastCode stands in for the last message, which may hold another service's names.
		lastCode atomic.Pointer[messages.Code]
	}
	once     sync.Once
	requests *metrics.Requests
}

// Requests returns the counts for Prometheus.
func (s *Stats) Requests() *metrics.Requests {
	s.once.Do(func() { s.requests = metrics.NewRequests() })
	return s.requests
}

func (s *Stats) arrive(area, rest string) int {
	verb, _, _ := strings.Cut(rest, ".")
	for i, endpoint := range endpoints {
		if endpoint.area == area && (area != "api" || endpoint.name == verb) {
			s.counts[i].requests.Add(1)
			s.Requests().Arrive(endpoint.name)
			return i
		}
	}
	return 0
}

func (s *Stats) answer(to *broker.Caller, refusal *messages.Error, batch []messages.Reply) {
	if to.Endpoint == 0 {
		return
	}
	counts, name, took := &s.counts[to.Endpoint], endpoints[to.Endpoint].name, time.Since(to.Arrived)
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

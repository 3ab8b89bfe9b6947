package gateway

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/broker"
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
}

func (s *Stats) arrive(area, rest string) int {
	verb, _, _ := strings.Cut(rest, ".")
	for i, endpoint := range endpoints {
		if endpoint.area == area && (area != "api" || endpoint.name == verb) {
			s.counts[i].requests.Add(1)
			return i
		}
	}
	return 0
}

func (s *Stats) answer(to *broker.Caller, refusal *messages.Error) {
	if to.Endpoint == 0 {
		return
	}
	counts := &s.counts[to.Endpoint]
	counts.nanoseconds.Add(int64(time.Since(to.Arrived)))
	if refusal != nil {
		counts.refusals.Add(1)
		counts.lastCode.Store(new(refusal.Code))
	}
}

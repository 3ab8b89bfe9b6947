package benchmarks

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var spreadSizes = []int{1, 2, 4, 8}

// Each broker has as much work as the one of the first row, and a worker of its own. Its dialogs stay on it,
// so the rows show what a broker costs when it has company. At once, the brokers compete for the cores and
// their caches; in turn, each has them to itself, as on its own machine.
func BenchmarkSpread(b *testing.B) {
	b.Run("in turn", spreadInTurn)
	for _, brokers := range spreadSizes {
		b.Run(fmt.Sprintf("at once/turns on %d", brokers), func(b *testing.B) {
			s := newSpread(b, brokers)
			// So each broker does as many turns, and is as warm.
			s.measureFor(b, *span*time.Duration(brokers), s.workers...)
			s.expectNothingShared(b)
		})
	}
	b.Run("one worker/turns on 4", func(b *testing.B) {
		s := newSpread(b, 4)
		s.measureFor(b, *span*4, s.as(service, 0).turns(4*256, bouncer))
	})
}

// spread is a service on all the brokers of a fleet, with a worker for each.
type spread struct {
	*fleet
	workers []load
	links   *delayLine
	// bytesAtStart have crossed the links before any turn.
	bytesAtStart int64

	// These add up its shifts.
	turns             meter
	worked, clientCPU time.Duration
}

func newSpread(b *testing.B, brokers int) *spread {
	s := &spread{links: newDelayLine(b, 0)}
	services := map[string]messages.Service{service: {Brokers: brokerNames(brokers)}}
	s.fleet = newFleet(b, brokers, services, s.links.openTo)
	for i, name := range s.names {
		// This waits for its link. One that is down would carry nothing either.
		routes(b, s.adminAt(0).At(name))
		part := s.as(service, i, client.WithOneBroker())
		part.beginAt(b, s.names, i)
		s.workers = append(s.workers, part.turns(256, bouncer))
	}
	s.bytesAtStart = s.links.carried.Load()
	return s
}

func (s *spread) expectNothingShared(b *testing.B) {
	// NATS itself tells each server of the others' subscriptions, and sends pings.
	const mostBytesPerBroker = 32 << 10
	carried := s.links.carried.Load() - s.bytesAtStart
	b.ReportMetric(float64(carried), "link-bytes")
	if carried > int64(len(s.names))*mostBytesPerBroker {
		b.Errorf("the links between the brokers have carried %d bytes", carried)
	}
	for i, name := range s.names {
		if crossed := routes(b, s.adminAt(i)); crossed != (messages.RouteStatus{}) {
			b.Errorf("broker %s has shared %+v with the others", name, crossed)
		}
	}
}

// spreadInTurn runs the fleets of all sizes side by side, and gives each broker short shifts in a shuffled
// order. A drift in the machine's speed thus hits all rows alike. What a broker uses between its shifts counts.
func spreadInTurn(b *testing.B) {
	const rounds = 8
	var spreads []*spread
	var shifts []func()
	for _, brokers := range spreadSizes {
		s := newSpread(b, brokers)
		spreads = append(spreads, s)
		for _, worker := range s.workers {
			shifts = append(shifts, func() { s.workShift(b, worker) })
		}
	}
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // It only orders the shifts.
	round := func() {
		for _, i := range random.Perm(len(shifts)) {
			shifts[i]()
		}
	}
	round()
	var before []usage
	for _, s := range spreads {
		s.turns.take()
		s.worked, s.clientCPU = 0, 0
		before = append(before, usageOf(b, s.brokers))
	}
	for range rounds {
		round()
	}
	for i, s := range spreads {
		brokers := usageOf(b, s.brokers)
		brokers.cpu -= before[i].cpu
		count, times := s.turns.take()
		b.Run(fmt.Sprintf("turns on %d", len(s.names)), func(b *testing.B) {
			measurement{count, times, s.worked, brokers, s.clientCPU}.report(b)
			s.expectNothingShared(b)
		})
	}
}

func (s *spread) workShift(b *testing.B, worker load) {
	before := usageOf(b, s.clients)
	began := time.Now()
	shift, cancel := context.WithTimeout(b.Context(), *span/5)
	defer cancel()
	must(b, worker(shift, &s.turns))
	s.worked += time.Since(began)
	s.clientCPU += usageOf(b, s.clients).cpu - before.cpu
}

// beginAt opens 1,000 dialogs between named groups that live on one of the brokers.
func (s *site) beginAt(b *testing.B, brokers []string, index int) {
	number := 0
	nextGroup := func() string {
		for {
			number++
			if group := fmt.Sprint("g", number); messages.BrokerOf(group, brokers) == brokers[index] {
				return group
			}
		}
	}
	s.fill(b, 1000, 1000, func(ops *client.Ops, _ int) {
		ops.Begin(service, client.Group(nextGroup()), client.ToGroup(nextGroup())).Send(small())
	})
}

package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	sampleEvery = 2 * time.Second
	keptSamples = int(15 * time.Minute / sampleEvery)
	// sparkSamples is how many a row of the services' table shows.
	sparkSamples = 45
)

// sample has a depth, and the messages a second since the sample before.
type sample struct {
	Time     time.Time `json:"time"`
	Depth    int       `json:"depth"`
	Queued   float64   `json:"queued"`
	Consumed float64   `json:"consumed"`
}

// charts remembers how the queues did lately.
type charts struct {
	mutex    sync.Mutex
	last     *messages.Status
	total    []sample
	services map[string][]sample
}

func (c *charts) watch(ctx context.Context, admin *client.Admin) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			c.sample(ctx, admin)
		}
	}
}

// sample leaves a gap for an outage, of which the pages tell.
func (c *charts) sample(ctx context.Context, admin *client.Admin) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if status, err := wholeStatus(ctx, admin, messages.StatusQuery{Resources: true}); err == nil {
		c.add(status)
	}
}

func (c *charts) add(status *messages.Status) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	last := c.last
	// The counts of two leaders cannot be compared.
	c.last = status
	if last == nil || last.Epoch != status.Epoch || !status.Time.After(last.Time) {
		return
	}
	before := map[string]messages.Flow{}
	for _, service := range last.Services {
		before[service.Name] = service.Flow
	}
	rate := func(now, then uint64) float64 {
		return float64(now-min(now, then)) / status.Time.Sub(last.Time).Seconds()
	}
	total := sample{Time: status.Time}
	services := map[string][]sample{}
	for _, service := range status.Services {
		then := before[service.Name]
		next := sample{
			Time: status.Time, Depth: service.Depth,
			Queued: rate(service.Flow.Queued, then.Queued), Consumed: rate(service.Flow.Consumed, then.Consumed),
		}
		services[service.Name] = latest(append(c.services[service.Name], next), keptSamples)
		total.Depth += next.Depth
		total.Queued += next.Queued
		total.Consumed += next.Consumed
	}
	c.total = latest(append(c.total, total), keptSamples)
	c.services = services
}

func latest(samples []sample, count int) []sample { return samples[max(0, len(samples)-count):] }

type chartsQuery struct {
	// Service is empty for the sum of all.
	Service string    `json:"service"`
	Until   time.Time `json:"until"`
	// Sparks names the services of which a few samples are wanted too.
	Sparks struct {
		First string `json:"first"`
		Last  string `json:"last"`
	} `json:"sparks"`
}

type chartsReply struct {
	Samples []sample            `json:"samples"`
	Sparks  map[string][]sample `json:"sparks"`
}

// read shares its slices with the sampler, which only appends to them.
func (c *charts) read(_ context.Context, _ replay.At, query chartsQuery) (chartsReply, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	until := func(samples []sample) []sample {
		end := slices.IndexFunc(samples, func(s sample) bool { return s.Time.After(query.Until) })
		if end >= 0 && !query.Until.IsZero() {
			return samples[:end]
		}
		return samples
	}
	reply := chartsReply{Samples: until(c.total), Sparks: map[string][]sample{}}
	if query.Service != "" {
		reply.Samples = until(c.services[query.Service])
	}
	for name, samples := range c.services {
		if query.Sparks.First <= name && name <= query.Sparks.Last {
			reply.Sparks[name] = latest(until(samples), sparkSamples)
		}
	}
	return reply, nil
}

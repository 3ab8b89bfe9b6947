package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// inheritLimits makes a new leader allow for what the last one may have delivered under the limits.
func (b *Broker) inheritLimits() {
	b.scheduler.Opened = func(service string) { b.notifyAll(b.queue(service)) }
	for _, service := range slices.Sorted(maps.Keys(b.catalog.Declared().Services)) {
		if b.catalog.Limits(service) != nil {
			b.scheduler.Inherit(service)
		}
	}
	b.reviewsLeft = true
}

// reviewLimits takes one step through the usages left by an earlier leader or earlier limits. It also lets through
// what a rate no longer holds back.
func (b *Broker) reviewLimits() {
	if b.reviewsLeft {
		b.reviewFrom, b.reviewsLeft = b.scheduler.ReviewAll(b.reviewFrom, messages.SweepStep, b.present())
	}
	b.scheduler.ReviewDue(messages.SweepStep, b.present())
}

// changeLimits is for a service whose limits may have changed.
func (b *Broker) changeLimits(service string) {
	b.reviewFrom = table.Name{}
	b.reviewsLeft = true
	b.notifyAll(b.queue(service))
}

// groupStatus is the status that users see. It adds to the scheduler's whether a ready group waits for a limit.
func (b *Broker) groupStatus(g *scheduler.Standing) messages.GroupStatus {
	status := g.Status(b.present())
	if status != messages.GroupReady {
		return status
	}
	if limit, _ := b.scheduler.Obstacle(g.Name, b.present()); limit != "" {
		return messages.GroupLimited
	}
	return status
}

func checkGroupStatus(status messages.GroupStatus) *messages.Error {
	return messages.CheckChoice("status", status, messages.GroupIdle, messages.GroupReady, messages.GroupLimited,
		messages.GroupStatusLocked, messages.GroupRetrying, messages.GroupParked)
}

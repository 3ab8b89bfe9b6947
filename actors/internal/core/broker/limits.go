package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/schedule"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// inheritLimits is for a new leader.
func (b *Broker) inheritLimits() {
	b.schedule.Opened = func(service string) { b.stirAll(b.queue(service)) }
	for _, service := range slices.Sorted(maps.Keys(b.catalog.Declared().Services)) {
		if b.catalog.Limits(service) != nil {
			b.schedule.Inherit(service)
		}
	}
	b.reviewsLeft = true
}

// reviewLimits takes one step through the usages that an earlier leader or other limits have left, and
// opens what rates have ceased to hold back.
func (b *Broker) reviewLimits() {
	if b.reviewsLeft {
		b.reviewFrom, b.reviewsLeft = b.schedule.ReviewAll(b.reviewFrom, messages.SweepStep, b.present())
	}
	b.schedule.ReviewDue(messages.SweepStep, b.present())
}

// changeLimits is for a service whose limits may have changed.
func (b *Broker) changeLimits(service string) {
	b.reviewFrom = table.Name{}
	b.reviewsLeft = true
	b.stirAll(b.queue(service))
}

// groupStatus returns a group's, which may be that it waits for a limit.
func (b *Broker) groupStatus(g *schedule.Standing) messages.GroupStatus {
	status := g.Status(b.present())
	if status != messages.GroupReady {
		return status
	}
	if limit, _ := b.schedule.Obstacle(g.Name, b.present()); limit != "" {
		return messages.GroupLimited
	}
	return status
}

func checkGroupStatus(status messages.GroupStatus) *messages.Error {
	return messages.CheckChoice("status", status, messages.GroupIdle, messages.GroupReady, messages.GroupLimited,
		messages.GroupStatusLocked, messages.GroupRetrying, messages.GroupParked)
}

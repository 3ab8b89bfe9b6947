package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) status(query *messages.StatusQuery) (*messages.Status, *messages.Error) {
	status := &messages.Status{
		Broker: b.config.Name, Epoch: b.epoch, Position: b.Position(), Time: b.Now(), Totals: b.totals(),
		Services: []messages.ServiceStatus{},
	}
	status.Transactions = b.locks.Len()
	pager, refusal := b.newPager(query.Page, &status.Paged)
	if refusal != nil {
		return nil, refusal
	}
	b.describeResources(status, query.Resources)
	pager.spend(jsonsize.Measure(status))
	if query.Service == "" && query.After == "" {
		status.Sources = b.sourceStatuses(pager)
		status.Sinks = b.sinkStatuses(pager)
	}
	if query.After == "" {
		status.Routes, status.MoreRoutes = b.routeStatuses(query.Service, pager)
	}
	names := []string{query.Service}
	if query.Service == "" {
		names = b.serviceNames(query.After, pager.itemsLeft+1)
	} else if !b.hasStatus(query.Service) {
		return nil, b.checkService(query.Service)
	}
	for _, name := range names {
		if name < query.After || !b.hasStatus(name) {
			continue
		}
		service := b.serviceStatus(name)
		if query.Resources {
			service.State = b.holdings.Usage(name)
			service.Flow = b.traffic(name).Flow
		}
		if !pager.take(name, jsonsize.Measure(&service)) {
			break
		}
		status.Services = append(status.Services, service)
	}
	return status, nil
}

// serviceNames returns, in order, names that may have a status: at least the first count from one on.
func (b *Broker) serviceNames(from string, count int) []string {
	names := slices.Collect(maps.Keys(b.catalog.Declared().Services))
	for name := range b.scheduler.Services(from) {
		names = append(names, string(name))
	}
	// A refused post may name any service, so these have no bound.
	for name := range b.dead.Services(from) {
		if count == 0 {
			break
		}
		count--
		names = append(names, string(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *Broker) hasStatus(name string) bool {
	if b.dead.Count(name) > 0 {
		return true
	}
	return !messages.IsReserved(name) && (b.catalog.HasService(name) || b.scheduler.Service(name).Groups > 0)
}

func (b *Broker) serviceStatus(name string) messages.ServiceStatus {
	held := b.scheduler.Service(name)
	status := messages.ServiceStatus{
		Name: name, Dropped: !b.catalog.HasService(name) && !messages.IsReserved(name), DeadLetters: b.dead.Count(name),
		Depth: held.Depth, Groups: held.Groups, Endpoints: held.Endpoints, OldestWait: b.age(b.oldestAt(name)),
		Locked: held.Locked, Retrying: held.Retrying, Parked: held.Parked(),
		ParkedDeadline: events.Time(b.clock.Time(held.ParkedDeadline())), HalfEnded: b.groups.HalfEnded(name, b.now),
	}
	status.Ready, status.Limited = b.scheduler.InLine(name, b.present())
	status.Brokers = b.catalog.Brokers(name)
	status.MaxDepth = b.maxDepth(name)
	b.describePause(&status)
	if q := b.queues[name]; q != nil {
		status.Readers = q.readers
	}
	return status
}

func (b *Broker) describePause(status *messages.ServiceStatus) {
	row := b.paused.Get(table.Text(status.Name))
	if row == nil {
		return
	}
	pause := *row
	status.Paused = true
	status.PauseReason = pause.Reason
	if pause.Group == "" {
		return
	}
	// The messages received with the one that paused the queue have failed too, but have attempts left.
	head := b.scheduler.Look(group.Name{Owner: status.Name, Name: pause.Group}).Failure
	if head != nil && head.Attempts > 0 && head.Forgiven == head.Attempts {
		status.PausedBy = pause.Group
	}
}

// oldestAt returns when the message of a service arrived that has waited longest, or 0.
func (b *Broker) oldestAt(service string) int64 {
	oldest := b.scheduler.OldestAt(service)
	if b.locks.Open(service) == 0 {
		return oldest
	}
	for _, t := range b.locks.Of(service) {
		for _, grant := range t.Grants {
			oldest = events.Earliest(oldest, b.groups.Summary(grant.Group).OldestAt)
		}
	}
	return oldest
}

// Status answers a query for a caller in this process.
func (b *Broker) Status(query messages.StatusQuery) (status *messages.Status, refusal *messages.Error) {
	if failure := b.run(func() { status, refusal = b.status(&query) }); failure != nil {
		return nil, b.internal(failure)
	}
	return status, refusal
}

package broker

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) status(query *messages.StatusQuery) (*messages.Status, *messages.Error) {
	status := &messages.Status{
		Broker: b.config.Name, Epoch: b.epoch, Position: b.position, Time: b.Now(), Totals: b.totals(), Services: []messages.ServiceStatus{},
	}
	pager, refusal := b.newPager(query.Page, &status.Paged)
	if refusal != nil {
		return nil, refusal
	}
	b.describeBudget(status, query.Resources)
	names := slices.Collect(maps.Keys(b.catalog.Declared().Services))
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(b.queues)), maps.Keys(b.deadCounts))
	names = slices.DeleteFunc(names, func(name string) bool { return messages.IsReserved(name) && b.deadCounts[name] == 0 })
	if query.Service == "" && query.After == "" {
		status.Sources, status.Sinks = b.sourceStatuses(pager), b.sinkStatuses(pager)
	}
	if query.Service != "" {
		if !slices.Contains(names, query.Service) {
			_, refusal = b.service(query.Service)
			return nil, refusal
		}
		names = []string{query.Service}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name < query.After {
			continue
		}
		if !pager.take(name, messages.QuotedSize(name+b.paused[name])) {
			break
		}
		service := b.serviceStatus(name)
		if flow := b.flows[name]; flow != nil && query.Resources {
			service.Flow = *flow
		}
		status.Services = append(status.Services, service)
	}
	return status, nil
}

func (b *Broker) totals() messages.Totals {
	totals := messages.Totals{
		Endpoints: b.sides.Len(), Transactions: b.locks.Len(), DeadLetters: b.dead.Len(), Scopes: len(b.scopes), RememberedIDs: len(b.receipts),
	}
	for _, q := range b.queues {
		totals.Groups += q.groups.Len()
		totals.Messages += q.depth
	}
	for _, ref := range b.scopes {
		totals.Keys += ref.summary.Keys
	}
	return totals
}

func (b *Broker) serviceStatus(name string) messages.ServiceStatus {
	status := messages.ServiceStatus{Name: name, Dropped: !b.catalog.HasService(name) && !messages.IsReserved(name), DeadLetters: b.deadCounts[name]}
	status.PauseReason, status.Paused = b.paused[name]
	q := b.queues[name]
	if q == nil {
		return status
	}
	status.Depth, status.Readers, status.Groups, status.Endpoints = q.depth, q.readers, q.groups.Len(), q.endpoints
	status.Ready, status.Locked, status.Retrying, status.Parked = q.ready.Len(), q.locked, q.retrying, q.parked.Len()
	if oldest := q.byAge.First(); oldest != nil {
		status.OldestWait = b.age(oldest.oldestAt)
	}
	if next := q.parkedDue.First(); next != nil {
		status.ParkedDeadline = events.Time(next.dueAt)
	}

	atLeast := func(age time.Duration) int {
		return sort.Search(q.halfEnded.Len(), func(i int) bool {
			halted, _ := q.halfEnded.GetAt(i)
			return b.now-halted.at < int64(age)
		})
	}
	minute, hour, day := atLeast(time.Minute), atLeast(time.Hour), atLeast(24*time.Hour)
	status.HalfEnded = messages.HalfEnded{UnderMinute: q.halfEnded.Len() - minute, UnderHour: minute - hour, UnderDay: hour - day, Older: day}
	return status
}

// Status answers a query for a caller in this process.
func (b *Broker) Status(query messages.StatusQuery) (*messages.Status, *messages.Error) {
	return b.status(&query)
}

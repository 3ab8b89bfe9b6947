package broker

import (
	"maps"
	"reflect"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) showCatalog(*messages.CatalogQuery) (*messages.Catalog, *messages.Error) {
	return b.catalog.Declared(), nil
}

func (b *Broker) applyCatalog(caller *Caller, request *messages.Apply) *messages.Error {
	next, refusal := b.catalog.With(&request.Catalog)
	if refusal != nil {
		return refusal
	}
	for _, name := range slices.Sorted(maps.Keys(request.Services)) {
		if !b.catalog.HasService(name) && b.scheduler.Service(name).Groups > 0 {
			return messages.Busy.Errorf("service %s is still being dropped; apply again in a moment",
				messages.Quote(name))
		}
	}
	if refusal := b.checkMoves(next); refusal != nil {
		return refusal
	}
	reply, refusal := b.changeCatalog(caller.cause(messages.VerbApply), next, request.DryRun)
	if refusal == nil {
		reply.Notes = next.Notes(&request.Catalog)
		answer(b, caller, reply, 0)
	}
	return refusal
}

func (b *Broker) changeCatalog(
	cause *events.Cause, next *catalog.Catalog, dryRun bool,
) (*messages.CatalogChanges, *messages.Error) {
	encoded := next.Encode()
	if limit := b.config.Limits.CatalogBytes(); len(encoded) > limit && len(encoded) > len(b.catalog.Encode()) {
		return nil, messages.TooLarge.Errorf("the catalog would take %d bytes; "+
			"the limit is %d, an eighth of max_payload", len(encoded), limit)
	}
	reply := &messages.CatalogChanges{Changes: b.catalog.Diff(next)}
	if !dryRun && len(reply.Changes) > 0 {
		before := b.catalog
		b.mustMakeEntry(cause, func() {
			fact := &events.Event_CatalogChanged{CatalogChanged: &events.CatalogChanged{Json: encoded}}
			b.emit(&events.Event{Fact: fact})
			for _, changed := range reply.Changes {
				if changed.Kind == messages.KindContract && changed.After != nil {
					b.defineContract(changed.Name)
				}
				if changed.Kind == messages.KindService && changed.After == nil && b.isPaused(changed.Name) {
					b.emitResumed(changed.Name)
				}
				if changed.Kind == messages.KindService &&
					!reflect.DeepEqual(before.Limits(changed.Name), next.Limits(changed.Name)) {
					b.changeLimits(changed.Name)
				}
				if changed.Kind == messages.KindSchedule {
					b.changeSchedule(changed.Name, before)
				}
			}
		}, nil)
	}
	reply.Position = b.Position()
	return reply, nil
}

func (b *Broker) defineContract(name string) {
	defined := b.catalog.Terms(name)
	defined.Revision = uint64(b.contracts.Len() + 1)
	b.emit(&events.Event{Fact: &events.Event_ContractDefined{ContractDefined: defined}})
}

func (b *Broker) drop(caller *Caller, request *messages.Drop) *messages.Error {
	next, refusal := b.catalog.Without(request)
	if refusal != nil {
		return refusal
	}
	if waiting := b.outboxes.Len(request.Name); request.Kind == messages.KindSink && waiting > 0 {
		return messages.Conflict.Errorf("sink %s has %d messages to publish; "+
			"let it finish, or make them dead letters with parley skip --sink", messages.Quote(request.Name), waiting)
	}
	reply, refusal := b.changeCatalog(caller.cause(messages.VerbDrop), next, request.DryRun)
	if refusal != nil {
		return refusal
	}
	isService := request.Kind == messages.KindService
	if isService {
		held := b.scheduler.Service(request.Name)
		reply.Endpoints = held.Endpoints
		reply.Messages = held.Depth
		reply.States = held.States
	}
	if !isService || request.DryRun {
		answer(b, caller, reply, 0)
		return nil
	}
	for _, t := range b.locks.Of(request.Name) {
		b.unlock(t)
	}
	b.notifyAll(b.queue(request.Name))
	b.startJob(b.dissolve(request.Name, func() {
		reply.Position = b.Position()
		answer(b, caller, reply, 0)
	}))
	return nil
}

// finishDrop goes on with what an earlier leader left of a service, if that has been dropped.
func (b *Broker) finishDrop(service string) {
	if !b.catalog.HasService(service) && service != messages.FromCall {
		b.jobs = append(b.jobs, b.dissolve(service, func() {}))
	}
}

// dissolve returns the job that empties the groups of a dropped service.
func (b *Broker) dissolve(service string, done func()) job {
	// Only the last group of a step can be unfinished, and it is the first of the next.
	var from string
	ending := group.Ending{
		How: events.Closing_CLOSING_SERVICE_DROPPED, Cause: messages.DeadDropped, Reason: "its service was dropped",
		Fault: &messages.DialogError{
			Code: messages.ErrorServiceDropped, Description: "service " + messages.Quote(service) + " has been dropped",
		},
	}
	return func() bool {
		finished := true
		b.mustMakeEntry(nil, func() {
			budget := messages.SweepStep
			for name := range b.groups.From(service, from) {
				from = name.Name
				for step := (&group.Dissolve{Ending: ending}); !step.Done; budget-- {
					if budget == 0 {
						finished = false
						return
					}
					b.askAndTransmit(name, step)
				}
			}
		}, nil)
		if finished {
			done()
		}
		return finished
	}
}

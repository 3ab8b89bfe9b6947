package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) pauseQueue(caller *Caller, request *messages.Pause) *messages.Error {
	if refusal := b.checkService(request.Service); refusal != nil {
		return refusal
	}
	reason := messages.Clip(cmp.Or(request.Reason, "paused by an operator"), messages.MaxReasonBytes)
	b.bulk(caller, messages.VerbPause, func(affected *tally) (bool, *messages.Error) {
		if b.pause(messages.Advisory{Service: request.Service, Reason: reason}) {
			affected.add(request.Service)
		}
		return true, nil
	})
	return nil
}

func (b *Broker) emitResumed(service string) {
	b.emit(&events.Event{Name: service, Fact: &events.Event_QueueResumed{QueueResumed: &events.QueueResumed{}}})
}

func (b *Broker) resume(caller *Caller, request *messages.Resume) *messages.Error {
	service := request.Service
	if picksGroups(&request.GroupFilter) {
		if refusal := b.checkFilter(&request.GroupFilter); refusal != nil {
			return refusal
		}
		choose := func(g *scheduler.Standing, _ *tally) group.Command {
			if status := g.Waiting(b.present()); status != messages.GroupParked && status != messages.GroupRetrying {
				return nil
			}
			return group.Resume{}
		}
		return b.commandGroups(caller, messages.VerbResume, &request.GroupFilter, messages.Page{}, choose)
	}
	if refusal := b.checkService(service); refusal != nil {
		return refusal
	}
	b.bulk(caller, messages.VerbResume, func(affected *tally) (bool, *messages.Error) {
		if !b.isPaused(service) {
			return true, nil
		}
		affected.add(service)
		if !request.DryRun {
			b.emitResumed(service)
			b.notifyAll(b.queue(service))
		}
		return true, nil
	})
	return nil
}

func (b *Broker) skip(caller *Caller, request *messages.Skip) *messages.Error {
	if request.Route != "" {
		return b.skipRoute(caller, request)
	}
	if request.Sink != "" {
		return b.skipPublishes(caller, request)
	}
	if refusal := b.checkSkip(request); refusal != nil {
		return refusal
	}
	choose := func(g *scheduler.Standing, affected *tally) group.Command {
		if g.Holder != 0 {
			affected.Locked++
		}
		if g.Holder != 0 || g.Depth == 0 {
			return nil
		}
		return &group.Skip{Reason: cmp.Or(g.Failure.OrZero().Reason, "skipped by an operator")}
	}
	return b.commandGroups(caller, messages.VerbSkip, &request.GroupFilter, request.Page, choose)
}

// checkSkip refuses a mistaken filter, and a named group that is held or whose first message is not the one meant.
func (b *Broker) checkSkip(request *messages.Skip) *messages.Error {
	if request.Message != "" && request.Group == "" {
		return messages.BadRequest.Errorf("message goes only with group or sink")
	}
	if refusal := b.checkFilter(&request.GroupFilter); refusal != nil || request.Group == "" {
		return refusal
	}
	standing := b.scheduler.Look(group.Name{Owner: request.Service, Name: request.Group})
	switch {
	case request.Message != "" && request.Message != b.headID(&standing):
		return messages.Conflict.Errorf("message %s is not the first of group %s, so nothing was skipped; "+
			"look at the group again", messages.Quote(request.Message), messages.Quote(request.Group))
	case standing.Holder != 0:
		return groupLocked(standing.Name)
	}
	return nil
}

// headID returns the id of a group's first message, or "" if it has none.
func (b *Broker) headID(g *scheduler.Standing) string {
	if g.Depth == 0 {
		return ""
	}
	return b.groups.NextMessage(g.Name).WireID()
}

// commandGroups gives a command to the groups that a filter picks: one that it names, or the retrying ones, or else
// the parked ones in the order of failure. It skips a group for which choose returns nil.
func (b *Broker) commandGroups(
	caller *Caller, verb messages.Verb, filter *messages.GroupFilter, page messages.Page, choose commandChooser,
) *messages.Error {
	walk, badPage := b.walkGroups(filter, page)
	badStatus := messages.CheckChoice("status", filter.Status, messages.GroupParked, messages.GroupRetrying)
	if refusal := cmp.Or(badPage, badStatus); refusal != nil {
		return refusal
	}
	visit := func(g *scheduler.Standing, affected *tally) {
		command := choose(g, affected)
		if command == nil {
			return
		}
		affected.add(g.Name.Name)
		if !filter.DryRun {
			b.scheduler.Touch(g.Name).Release = scheduler.Release{}
			b.askAndTransmit(g.Name, command)
		}
	}
	if filter.Group == "" && filter.Status != messages.GroupRetrying {
		return b.commandParked(caller, verb, walk, page.After, visit)
	}
	b.bulk(caller, verb, func(affected *tally) (bool, *messages.Error) {
		before := affected.Count
		return walk.step(affected, func(g *scheduler.Standing) bool {
			if affected.Count-before == messages.SweepStep {
				return false
			}
			visit(g, affected)
			return true
		}), nil
	})
	return nil
}

type commandChooser func(*scheduler.Standing, *tally) group.Command

// commandParked visits parked groups in the order of failure. Its cursor is "next/last", both ranks of failures, so
// it leaves out groups that first fail after the command was given.
func (b *Broker) commandParked(
	caller *Caller, verb messages.Verb, walk *groupWalk, after string, visit func(*scheduler.Standing, *tally),
) *messages.Error {
	next, last, refusal := parseSpan(after, b.progress.Get().message)
	if refusal != nil {
		return refusal
	}
	b.bulk(caller, verb, func(affected *tally) (bool, *messages.Error) {
		budget := messages.SweepStep
		for rank, name := range b.scheduler.Parked(walk.filter.Service, next) {
			if budget == 0 || rank > last || !walk.mayScan(spanCursor(rank, last), affected) {
				break
			}
			if standing := b.scheduler.Look(name); b.picks(walk.filter, &standing) {
				visit(&standing, affected)
			}
			next = rank + 1
			budget--
		}
		return budget > 0, nil
	})
	return nil
}

func (b *Broker) unlockGroups(caller *Caller, request *messages.Unlock) *messages.Error {
	filter := request.GroupFilter
	filter.All = filter.All || request.Client != ""
	if refusal := b.checkFilter(&filter); refusal != nil {
		return refusal
	}
	var affected tally
	for _, t := range b.locks.Of(filter.Service) {
		groups := t.Groups()
		picked := slices.ContainsFunc(groups, func(name group.Name) bool {
			return b.picks(&filter, new(b.scheduler.Look(name)))
		})
		if !picked || !strings.Contains(t.Client, request.Client) {
			continue
		}
		for _, name := range groups {
			affected.add(name.Name)
		}
		if !filter.DryRun {
			b.unlock(t)
		}
	}
	b.answerAffected(caller, &affected)
	return nil
}

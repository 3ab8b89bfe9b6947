package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/schedule"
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
		b.mend(caller, messages.VerbResume, &request.GroupFilter, func(g *schedule.Standing) group.Command {
			if status := g.Waiting(b.present()); status != messages.GroupParked && status != messages.GroupRetrying {
				return nil
			}
			return group.Resume{}
		})
		return nil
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
			b.stirAll(b.queue(service))
		}
		return true, nil
	})
	return nil
}

func (b *Broker) skip(caller *Caller, request *messages.Skip) *messages.Error {
	if request.Sink != "" {
		return b.skipPublishes(caller, request)
	}
	if refusal := b.checkSkip(request); refusal != nil {
		return refusal
	}
	b.mend(caller, messages.VerbSkip, &request.GroupFilter, func(g *schedule.Standing) group.Command {
		if g.Holder != 0 || g.Depth == 0 {
			return nil
		}
		return &group.Skip{Reason: cmp.Or(g.Failure.OrZero().Reason, "skipped by an operator")}
	})
	return nil
}

// checkSkip refuses a mistaken filter, and a named group that is held or whose first message is not the one meant.
func (b *Broker) checkSkip(request *messages.Skip) *messages.Error {
	if request.Message != "" && request.Group == "" {
		return messages.BadRequest.Errorf("message goes only with group or sink")
	}
	if refusal := b.checkFilter(&request.GroupFilter); refusal != nil || request.Group == "" {
		return refusal
	}
	standing := b.schedule.Look(group.Name{Owner: request.Service, Name: request.Group})
	switch {
	case request.Message != "" && request.Message != b.headID(&standing):
		return messages.Conflict.Errorf("message %s is not the first of group %s, so nothing was skipped; look at the group again",
			messages.Quote(request.Message), messages.Quote(request.Group))
	case standing.Holder != 0:
		return groupLocked(standing.Name)
	}
	return nil
}

// headID returns the id of a group's first message, or "" if it has none.
func (b *Broker) headID(g *schedule.Standing) string {
	if g.Depth == 0 {
		return ""
	}
	head := &group.Head{}
	b.groups.Ask(g.Name, head)
	return head.Message.WireID()
}

func picksGroups(filter *messages.GroupFilter) bool {
	return filter.Group != "" || filter.All || filter.Prefix != "" || filter.Reason != ""
}

func (b *Broker) picks(filter *messages.GroupFilter, name group.Name) bool {
	return matches(filter.Group, name.Name) && strings.HasPrefix(name.Name, filter.Prefix) &&
		strings.Contains(b.groups.Summary(name).Failure.OrZero().Reason, filter.Reason)
}

// checkFilter refuses one that picks nothing, or names what does not exist.
func (b *Broker) checkFilter(filter *messages.GroupFilter) *messages.Error {
	named := group.Name{Owner: filter.Service, Name: filter.Group}
	switch refusal := b.checkService(filter.Service); {
	case refusal != nil:
		return refusal
	case !picksGroups(filter):
		return messages.BadRequest.Errorf("say which groups: give group, prefix, reason or all")
	case filter.Group != "" && !b.isListed(named):
		return noGroup(named)
	}
	return nil
}

// mend gives a command to one named group, or to the parked groups that a filter picks, in the order of
// failure. It passes over a group for which choose returns none.
func (b *Broker) mend(caller *Caller, verb messages.Verb, filter *messages.GroupFilter, choose func(*schedule.Standing) group.Command) {
	visit := func(name group.Name, affected *tally) {
		if !b.picks(filter, name) {
			return
		}
		command := choose(new(b.schedule.Look(name)))
		if command == nil {
			return
		}
		affected.add(name.Name)
		if !filter.DryRun {
			b.schedule.Touch(name).Release = schedule.Release{}
			b.tell(name, command)
		}
	}
	// Groups that first fail after the command was given are not its concern.
	last := b.progress.Get().message
	var next uint64
	b.bulk(caller, verb, func(affected *tally) (bool, *messages.Error) {
		if filter.Group != "" {
			visit(group.Name{Owner: filter.Service, Name: filter.Group}, affected)
			return true, nil
		}
		budget := messages.SweepStep
		for rank, name := range b.schedule.Parked(filter.Service, next) {
			if rank > last || budget == 0 {
				break
			}
			visit(name, affected)
			next = rank + 1
			budget--
		}
		return budget > 0, nil
	})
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
		picked := slices.ContainsFunc(groups, func(name group.Name) bool { return b.picks(&filter, name) })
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

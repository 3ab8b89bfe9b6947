package broker

import (
	"cmp"
	"time"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/schedule"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// removal is a remove that is under way.
type removal struct {
	*groupWalk
	request *messages.RemoveGroups
	ending  group.Ending
	// idleSince is the latest change that a group may have had.
	idleSince change.Deadline
	// budget counts the changes that the step in hand may still make.
	budget int
}

func (b *Broker) removeGroups(caller *Caller, request *messages.RemoveGroups) *messages.Error {
	filter := request.GroupFilter
	filter.All = filter.All || request.IdleFor > 0
	walk, badPage := b.walkGroups(&filter, request.Page)
	if refusal := cmp.Or(badPage, messages.CheckSpan("idle_for", request.IdleFor), b.checkFilter(&filter)); refusal != nil {
		return refusal
	}
	r := &removal{groupWalk: walk, request: request, idleSince: b.present() - change.Deadline(request.IdleFor)}
	r.ending = group.Ending{
		How: events.Closing_CLOSING_REMOVED, Cause: messages.DeadUnread, Reason: "its group was removed by an operator",
		Fault: &messages.DialogError{Code: messages.ErrorRemoved, Description: "an operator has removed the other side's group"},
	}
	if request.Discard {
		r.ending.Cause = ""
	}
	b.bulk(caller, messages.VerbRemove, func(affected *tally) (bool, *messages.Error) {
		r.budget = messages.SweepStep
		return walk.step(affected, func(g *schedule.Standing) bool { return r.visit(g, affected) }), nil
	})
	return nil
}

// visit reports whether it is done with a group.
func (r *removal) visit(g *schedule.Standing, affected *tally) bool {
	isActive := r.request.IdleFor > 0 && r.groups.ActiveAt(g.Name) > r.idleSince
	switch lanes := r.groups.Lanes(g.Name); {
	case isActive && !r.unfinished:
		return true
	case g.Holder != 0:
		affected.Locked++
		return true
	case r.request.DryRun:
	case lanes >= r.budget && r.budget < messages.SweepStep:
		// A group that fits in a step goes in one.
		return false
	case !r.dissolve(g.Name):
		return false
	}
	affected.add(g.Name.Name)
	return true
}

// dissolve reports whether the step had room to empty a group.
func (r *removal) dissolve(name group.Name) bool {
	for step := (&group.Dissolve{Ending: r.ending}); !step.Done; r.budget-- {
		if r.budget == 0 && !r.groups.Summary(name).Exists {
			break
		}
		if r.budget == 0 {
			// No worker is to be given what is left of it.
			r.schedule.Touch(name).Release.Until = r.present() + change.Deadline(time.Minute)
			r.unfinished = true
			return false
		}
		r.tell(name, step)
	}
	return true
}

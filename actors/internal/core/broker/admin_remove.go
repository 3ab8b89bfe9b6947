package broker

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scheduler"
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
	// lastMessage is the id of the latest message when the command was given.
	lastMessage uint64
	// budget counts the changes that the current step may still make.
	budget int
}

// parseRemovalCursor reads "id/group": the id of the last message that counts, and the next group. No cursor means
// all groups, with the messages up to latest.
func parseRemovalCursor(cursor string, latest uint64) (lastMessage uint64, next string, _ *messages.Error) {
	if cursor == "" {
		return latest, "", nil
	}
	id, next, found := strings.Cut(cursor, "/")
	lastMessage, err := strconv.ParseUint(id, 10, 64)
	if !found || err != nil {
		return 0, "", badCursor(cursor)
	}
	return lastMessage, next, nil
}

func (b *Broker) removeGroups(caller *Caller, request *messages.RemoveGroups) *messages.Error {
	filter := request.GroupFilter
	filter.All = filter.All || request.IdleFor > 0
	lastMessage, next, badAfter := parseRemovalCursor(request.After, b.progress.Get().message)
	walk, badLimit := b.walkGroups(&filter, messages.Page{Limit: request.Limit, After: next})
	refusal := cmp.Or(badLimit, badAfter, messages.CheckSpan("idle_for", request.IdleFor), b.checkFilter(&filter))
	if refusal != nil {
		return refusal
	}
	r := &removal{groupWalk: walk, request: request, idleSince: b.present() - change.Deadline(request.IdleFor)}
	r.lastMessage = lastMessage
	r.ending = group.Ending{
		How: events.Closing_CLOSING_REMOVED, Cause: messages.DeadUnread, Reason: "its group was removed by an operator",
		Fault: &messages.DialogError{
			Code: messages.ErrorRemoved, Description: "an operator has removed the other side's group",
		},
	}
	if request.Discard {
		r.ending.Cause = ""
	}
	b.bulk(caller, messages.VerbRemove, func(affected *tally) (bool, *messages.Error) {
		r.budget = messages.SweepStep
		done := walk.step(affected, func(g *scheduler.Standing) bool { return r.visit(g, affected) })
		if affected.Next != "" {
			affected.Next = fmt.Sprintf("%d/%s", lastMessage, affected.Next)
		}
		return done, nil
	})
	return nil
}

// spares reports whether a group that passes the filter is to stay all the same.
func (r *removal) spares(name group.Name) bool {
	summary := r.groups.Summary(name)
	byStatus := r.request.Status != ""
	switch {
	case byStatus && summary.OldestID > r.lastMessage:
		// It may owe its status to an error that this command has sent.
		return true
	case r.request.IdleFor == 0:
		return false
	case !byStatus && summary.Depth > 0:
		return true
	}
	return r.groups.ActiveAt(name) > r.idleSince || r.groups.HasTimer(name)
}

// visit reports whether it is done with a group.
func (r *removal) visit(g *scheduler.Standing, affected *tally) bool {
	switch lanes := r.groups.LaneCount(g.Name); {
	case !r.unfinished && r.spares(g.Name):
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
			r.scheduler.Touch(name).Release.Until = r.present() + change.Deadline(time.Minute)
			r.unfinished = true
			return false
		}
		r.askAndTransmit(name, step)
	}
	return true
}

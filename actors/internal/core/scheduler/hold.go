package scheduler

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// Hold is what a leader knows of a group and the journal does not: its lock, its releases and its place
// in line. Most groups have the default one, which follows from their summary and has no row.
type Hold struct {
	// Holder numbers the transaction that has locked the group, or is 0.
	Holder uint64
	// Shown counts the messages that the holder has been given.
	Shown int
	// Release is what workers have said when they let it go, since its last turn.
	Release Release

	// waiting is the status that it is filed under, leaving the lock aside.
	waiting waiting
	// ticket is its place in line, while it is ready. It is drawn anew after each turn, so that a
	// group with many messages does not keep the others waiting.
	ticket ticket
}

// Release is a delay, and the reasons given.
type Release struct {
	Until change.Deadline
	// Count is of the releases that had a reason, and Reason that of the last.
	Count  int
	Reason string
}

// ticket places a group behind a message id, and behind the tickets drawn before it.
type ticket struct {
	message, serial uint64
}

type waiting uint8

const (
	idle waiting = iota
	ready
	retrying
	parked
)

// holdRow counts only in the epoch that wrote it.
type holdRow struct {
	Hold
	epoch uint64
}

func (h *holdRow) fields(c *table.Codec) {
	table.Number(c, &h.epoch)
	table.Number(c, &h.Holder)
	table.Number(c, &h.Shown)
	table.Number(c, &h.Release.Until)
	table.Number(c, &h.Release.Count)
	c.String(&h.Release.Reason)
	table.Number(c, &h.waiting)
	table.Number(c, &h.ticket.message)
	table.Number(c, &h.ticket.serial)
}

// defaultHold depends on no clock, so that rows are the same however they were rebuilt.
func defaultHold(summary *group.Summary) Hold {
	hold := Hold{waiting: waitingAt(summary, Release{}, 0)}
	if hold.waiting == ready {
		hold.ticket = ticket{message: summary.OldestID}
	}
	return hold
}

func waitingAt(summary *group.Summary, release Release, now change.Deadline) waiting {
	switch {
	case summary.Depth == 0:
		return idle
	case summary.Failure != nil && summary.Failure.Parked:
		return parked
	case retryAt(summary, release) > now:
		return retrying
	default:
		return ready
	}
}

func retryAt(summary *group.Summary, release Release) change.Deadline {
	if summary.Failure == nil {
		return release.Until
	}
	return max(release.Until, summary.Failure.RetryAt)
}

// Standing is a group as the scheduler sees it.
type Standing struct {
	Name group.Name
	group.Summary
	Hold
	// value is that of the line which it waits in. Only filing knows it.
	value string
}

// Listed reports whether operators see the group. One that holds nothing can still be locked.
func (s *Standing) Listed() bool { return s.Exists || s.Holder != 0 }

// RetryAt returns when its retry or its delay is over.
func (s *Standing) RetryAt() change.Deadline { return retryAt(&s.Summary, s.Release) }

// Waiting returns its status if nobody held it.
func (s *Standing) Waiting(now change.Deadline) messages.GroupStatus {
	statuses := [...]messages.GroupStatus{
		messages.GroupIdle, messages.GroupReady, messages.GroupRetrying, messages.GroupParked,
	}
	return statuses[waitingAt(&s.Summary, s.Release, now)]
}

// Status returns its status.
func (s *Standing) Status(now change.Deadline) messages.GroupStatus {
	if s.Holder != 0 {
		return messages.GroupStatusLocked
	}
	return s.Waiting(now)
}

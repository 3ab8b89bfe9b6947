package broker

import (
	"cmp"
	"iter"
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
)

// listedGroups yields the groups that a listing looks at, each with its cursor.
type listedGroups = iter.Seq2[string, scheduler.Standing]

func (b *Broker) groupsInOrder(query *messages.GroupsQuery) (listedGroups, *messages.Error) {
	if !query.ByFailure {
		return b.groupsByName(query), nil
	}
	if query.Status != messages.GroupParked {
		return nil, messages.BadRequest.Errorf("by_failure goes only with the status parked")
	}
	from, err := strconv.ParseUint(cmp.Or(query.After, "0"), 10, 64)
	if err != nil {
		return nil, badCursor(query.After)
	}
	return func(yield func(string, scheduler.Standing) bool) {
		for rank, name := range b.scheduler.Parked(query.Service, from) {
			if !yield(strconv.FormatUint(rank, 10), b.scheduler.Look(name)) {
				return
			}
		}
	}, nil
}

func (b *Broker) groupsByName(query *messages.GroupsQuery) listedGroups {
	return func(yield func(string, scheduler.Standing) bool) {
		for standing := range b.scheduler.Groups(query.Service, max(query.After, query.Prefix)) {
			name := standing.Name.Name
			if !strings.HasPrefix(name, query.Prefix) || !yield(name, standing) {
				return
			}
		}
	}
}

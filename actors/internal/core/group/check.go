package group

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Check compares the headers and indexes with the lanes. It holds them all in memory.
func (all *Groups) Check() error {
	problems := []error{all.headers.Check("groups"), all.endpoints.Check("endpoints"), all.timers.Check("timers")}
	byGroup := map[Name][]*lane{}
	halted := map[string]int{}
	handles, crossings := 0, 0
	for _, l := range all.timers.All() {
		byGroup[l.group] = append(byGroup[l.group], l)
	}
	for id, l := range all.endpoints.All() {
		byGroup[l.group] = append(byGroup[l.group], l)
		if l.haltedAt != 0 {
			halted[l.group.Owner]++
		}
		if crosses(l.endpoint) {
			crossings++
			if endpoint, _ := all.Crossing(l.endpoint.Remote); endpoint.ID() != events.EndpointID(id) {
				problems = append(problems, fmt.Errorf("dialog %s does not find its side", l.endpoint.DialogName()))
			}
		}
		if l.endpoint.Handle != "" {
			handles++
		}
		found, _ := all.FindHandle(l.group.Owner, l.endpoint.HandleName())
		if found.ID() != events.EndpointID(id) {
			problems = append(problems, fmt.Errorf("handle %q does not find its endpoint", l.endpoint.HandleName()))
		}
	}
	for name, h := range all.headers.All() {
		if err := all.checkHeader(h, byGroup[name]); err != nil {
			problems = append(problems, fmt.Errorf("group %q: %w", name, err))
		}
		delete(byGroup, name)
	}
	if len(byGroup) > 0 || handles != all.handles.Len() || crossings != all.crossings.Len() {
		problems = append(problems, errors.New("a lane has no group, or a handle or a crossing no endpoint"))
	}
	for _, service := range slices.Sorted(maps.Keys(halted)) {
		count := halted[service]
		if counted := all.HalfEnded(service, 0); counted != (messages.HalfEnded{UnderMinute: count}) {
			problem := fmt.Errorf("%q has %d half-ended dialogs, but counts %v", service, count, counted)
			problems = append(problems, problem)
		}
	}
	return errors.Join(problems...)
}

func (all *Groups) checkHeader(h *header, lanes []*lane) error {
	var members, failed, deadlines []table.Place
	var waiting []table.Spot
	depth := 0
	endpoints := 0
	timers := 0
	for _, l := range lanes {
		var oldestID uint64
		for m := range all.holdings.Messages(&l.inbox) {
			depth++
			if oldestID == 0 || m.Id < oldestID {
				oldestID = m.Id
			}
		}
		if l.endpoint != nil {
			endpoints++
		}
		timers += l.filing().timers
		name := l.name()
		members = append(members, name.at(0))
		waiting = append(waiting, table.Spot{Priority: l.priority(), Place: name.at(oldestID)})
		failed = append(failed, name.at(l.filing().failure.OrZero().Rank))
		deadlines = append(deadlines, name.at(l.deadline().Rank()))
	}
	if timers != h.timers {
		return fmt.Errorf("it counts %d timers, but has %d", h.timers, timers)
	}
	if !all.hasValidRecords(h) {
		return errors.New("its records are out of order")
	}
	if depth != h.depth || endpoints != h.endpoints || len(lanes) == 0 && !h.state.Exists() && h.records == nil {
		return fmt.Errorf("it counts %d messages and %d endpoints, but has %d and %d",
			h.depth, h.endpoints, depth, endpoints)
	}
	return errors.Join(
		all.lanes.Check("its list of lanes", &h.lanes, members, true),
		h.waiting.Check("its line", all.waiting, waiting),
		all.failed.Check("its order of failures", &h.failed, failed, false),
		all.deadlines.Check("its order of deadlines", &h.deadlines, deadlines, false))
}

// Names yields those of all groups.
func (all *Groups) Names(yield func(Name) bool) {
	for name := range all.headers.All() {
		if !yield(name) {
			return
		}
	}
}

package console

import (
	"cmp"
	"context"
	"strings"

	"github.com/parley/parley/messages"
)

// Beside a group's own statuses, a search takes these.
const (
	// statusPausing is that of the group whose message has paused its queue.
	statusPausing messages.GroupStatus = "pausing"
	// statusStuck stands for that, parked and retrying.
	statusStuck messages.GroupStatus = "stuck"
	// statusOther stands for all that are not stuck.
	statusOther messages.GroupStatus = "other"
)

// groupFilter picks groups of one service or, without one, of all.
type groupFilter struct {
	Service string `json:"service"`
	// Status is empty for all, of which the stuck ones come first.
	Status messages.GroupStatus `json:"status"`
	Prefix string               `json:"prefix"`
	// Reason is text that the reason contains or, if Exact, its whole headline.
	Reason string `json:"reason"`
	Exact  bool   `json:"exact"`
}

type group struct {
	messages.Group
	Service string `json:"service"`
	// PausesQueue tells that its first message has.
	PausesQueue bool `json:"pauses_queue,omitzero"`
}

// groupPart is the groups of one service that have one status.
type groupPart struct {
	// Order is the place of that status among those of the search.
	Order   int    `json:"order"`
	Service string `json:"service"`
	// After is the broker's cursor. With it, a part is the cursor of a search.
	After string `json:"after,omitzero"`

	status messages.GroupStatus
	// pausedBy is the service's pausing group, and size how many groups the part has before any filter.
	pausedBy string
	size     int
}

// groupSearch lists groups part by part. It asks nothing about a service whose counts rule it out.
type groupSearch struct {
	groupFilter
	asked source
	parts []groupPart
}

func newGroupSearch(ctx context.Context, asked source, filter groupFilter) (*groupSearch, error) {
	refusal := messages.CheckChoice("status", filter.Status, statusStuck, messages.GroupParked, messages.GroupRetrying,
		messages.GroupStatusLocked, messages.GroupLimited, messages.GroupReady, messages.GroupIdle)
	if refusal != nil {
		return nil, refusal
	}
	status, err := wholeStatus(ctx, asked, messages.StatusQuery{Service: filter.Service})
	if err != nil {
		return nil, err
	}
	statuses := []messages.GroupStatus{statusPausing, messages.GroupParked, messages.GroupRetrying}
	if filter.Status == "" {
		statuses = append(statuses, statusOther)
	} else if filter.Status != statusStuck {
		statuses = []messages.GroupStatus{filter.Status}
	}
	search := &groupSearch{groupFilter: filter, asked: asked}
	for order, wanted := range statuses {
		for _, each := range status.Services {
			if size := countGroups(&each, wanted); size > 0 && !each.Dropped {
				part := groupPart{Order: order, Service: each.Name, status: wanted, pausedBy: each.PausedBy, size: size}
				search.parts = append(search.parts, part)
			}
		}
	}
	return search, nil
}

func countGroups(service *messages.ServiceStatus, status messages.GroupStatus) int {
	pausing := min(1, len(service.PausedBy))
	unstuck := service.Groups - service.Parked - service.Retrying
	return map[messages.GroupStatus]int{
		statusPausing:              pausing,
		statusOther:                unstuck - pausing,
		messages.GroupParked:       service.Parked,
		messages.GroupRetrying:     service.Retrying,
		messages.GroupStatusLocked: service.Locked,
		messages.GroupLimited:      service.Limited,
		messages.GroupReady:        service.Ready,
		messages.GroupIdle:         unstuck - service.Locked - service.Limited - service.Ready,
	}[status]
}

// list is a [lister]. It stops where the broker does, so that one call is a bounded job for each service.
func (s *groupSearch) list(ctx context.Context, page messages.Page) (found []group, next string, _ error) {
	var from groupPart
	if err := messages.Decode([]byte(cmp.Or(page.After, "{}")), &from); err != nil {
		const text = "after %s is not the next of an earlier page"
		return nil, "", messages.BadRequest.Errorf(text, messages.Quote(page.After))
	}
	limit := cmp.Or(page.Limit, messages.DefaultPage)
	for _, part := range s.parts {
		place := cmp.Or(cmp.Compare(part.Order, from.Order), strings.Compare(part.Service, from.Service))
		if place < 0 {
			continue
		}
		if place == 0 {
			part.After = from.After
		}
		if len(found) != limit {
			groups, err := s.listPart(ctx, &part, limit-len(found))
			if err != nil {
				return nil, "", err
			}
			found = append(found, groups...)
			if part.After == "" {
				continue
			}
		}
		cursor, err := messages.Encode(part)
		return found, string(cursor), err
	}
	return found, "", nil
}

// listPart moves the part's cursor on.
func (s *groupSearch) listPart(ctx context.Context, part *groupPart, limit int) (found []group, _ error) {
	query := messages.GroupsQuery{
		Service: part.Service, Status: part.status, Prefix: s.Prefix, Reason: s.Reason,
		ByFailure: part.status == messages.GroupParked, Page: messages.Page{Limit: limit, After: part.After},
	}
	if s.Exact {
		query.Reason = strings.TrimSuffix(s.Reason, "…")
	}
	if part.status == statusPausing || part.status == statusOther {
		query.Status = ""
	}
	if part.status == statusPausing {
		query.After = part.pausedBy
		query.Limit = 1
	}
	page, err := s.asked.Groups(ctx, query)
	if err != nil {
		return nil, err
	}
	if part.status != statusPausing {
		part.After = page.Next
	}
	for _, listed := range page.Groups {
		listed.Reason = headline(listed.Reason)
		listed.ReleaseReason = headline(listed.ReleaseReason)
		shown := group{listed, part.Service, listed.Name == part.pausedBy}
		if part.holds(&shown) && (!s.Exact || shown.why() == s.Reason) {
			found = append(found, shown)
		}
	}
	return found, nil
}

// holds tells apart what the broker cannot.
func (p *groupPart) holds(g *group) bool {
	waits := g.Status == messages.GroupParked || g.Status == messages.GroupRetrying
	switch p.status {
	case statusPausing:
		return g.PausesQueue && !waits
	case statusOther:
		return !g.PausesQueue && !waits
	default:
		return true
	}
}

func (g *group) why() string { return cmp.Or(g.Reason, g.ReleaseReason) }

type groupsQuery struct {
	groupFilter
	paging
}

func findGroups(ctx context.Context, asked source, query groupsQuery) (list[group], error) {
	search, err := newGroupSearch(ctx, asked, query.groupFilter)
	if err != nil {
		return list[group]{}, err
	}
	total := search.total()
	// The count of what follows would be given up, so its requests are spared.
	isLong := total > countingRequests*countingLimit
	query.Uncounted = query.Uncounted || isLong
	found, err := lister[group](search.list).page(ctx, query.paging)
	if found.AtLeast || isLong && found.Next != "" {
		found.AtLeast = true
		found.Total = total
	}
	return found, err
}

// total is 0 if the services' counts do not tell.
func (s *groupSearch) total() (groups int) {
	if s.Prefix+s.Reason != "" {
		return 0
	}
	for _, part := range s.parts {
		groups += part.size
	}
	return groups
}

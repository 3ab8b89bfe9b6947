package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
)

// stepScans bounds the items that one step of a bulk command looks at.
const stepScans = 8 * messages.SweepStep

// scanLimit counts the items that a bulk command may still look at. A command with a limit stops there and tells
// where to go on, so that its caller can show progress.
type scanLimit struct {
	limited bool
	left    int
}

func newScanLimit(page messages.Page) (*scanLimit, *messages.Error) {
	if page.Limit < 0 {
		return nil, messages.BadRequest.Errorf("limit must be 1 or more; leave it out for none")
	}
	return &scanLimit{limited: page.Limit > 0, left: page.Limit}, nil
}

// mayScan reports whether the command may look at the item at a cursor. If not, its answer goes on there.
func (s *scanLimit) mayScan(cursor string, affected *tally) bool {
	if s.limited && s.left == 0 {
		affected.Next = cursor
		return false
	}
	s.left--
	return true
}

// groupWalk goes through the groups that a filter picks, by name, in bounded steps.
type groupWalk struct {
	*Broker
	*scanLimit
	filter *messages.GroupFilter
	from   string
	// unfinished tells that the command has begun on the group from, which it may no longer pick.
	unfinished bool
}

func (b *Broker) walkGroups(filter *messages.GroupFilter, page messages.Page) (*groupWalk, *messages.Error) {
	limit, refusal := newScanLimit(page)
	from := max(page.After, filter.Prefix, filter.Group)
	return &groupWalk{Broker: b, scanLimit: limit, filter: filter, from: from}, refusal
}

// step passes on groups until visit reports that the step has no room for one, which is then the first of
// the next. It reports whether the walk is done.
func (w *groupWalk) step(affected *tally, visit func(*scheduler.Standing) (finished bool)) (done bool) {
	scans := 0
	for standing := range w.scheduler.Groups(w.filter.Service, w.from) {
		name := standing.Name.Name
		if !strings.HasPrefix(name, w.filter.Prefix) || !matches(w.filter.Group, name) {
			break
		}
		w.unfinished = w.unfinished && name == w.from
		w.from = name
		scans++
		if scans > stepScans {
			return false
		}
		if !w.mayScan(name, affected) {
			break
		}
		if (w.unfinished || w.picks(w.filter, &standing)) && !visit(&standing) {
			w.left++
			return false
		}
		w.unfinished = false
	}
	return true
}

func picksGroups(filter *messages.GroupFilter) bool {
	return filter.Group != "" || filter.All || filter.Prefix != "" || filter.Reason != "" || filter.Status != ""
}

func (b *Broker) picks(filter *messages.GroupFilter, g *scheduler.Standing) bool {
	if !matches(filter.Group, g.Name.Name) || !strings.HasPrefix(g.Name.Name, filter.Prefix) {
		return false
	}
	reason := cmp.Or(g.Failure.OrZero().Reason, g.Release.Reason)
	return strings.Contains(reason, filter.Reason) && (filter.Status == "" || filter.Status == b.groupStatus(g))
}

// checkFilter refuses one that picks nothing, or names what does not exist.
func (b *Broker) checkFilter(filter *messages.GroupFilter) *messages.Error {
	named := group.Name{Owner: filter.Service, Name: filter.Group}
	switch refusal := cmp.Or(b.checkService(filter.Service), checkGroupStatus(filter.Status)); {
	case refusal != nil:
		return refusal
	case !picksGroups(filter):
		return messages.BadRequest.Errorf("say which groups: give group, prefix, reason, status or all")
	case filter.Group != "" && !b.isListed(named):
		return noGroup(named)
	}
	return nil
}

// spanCursor returns the cursor of a command that walks numbers up to a last one.
func spanCursor(next, last uint64) string { return fmt.Sprintf("%d/%d", next, last) }

// parseSpan is the inverse of [spanCursor]. No cursor means all numbers up to latest.
func parseSpan(cursor string, latest uint64) (next, last uint64, _ *messages.Error) {
	if cursor == "" {
		return 0, latest, nil
	}
	if _, err := fmt.Sscanf(cursor, "%d/%d", &next, &last); err != nil || cursor != spanCursor(next, last) {
		return 0, 0, badCursor(cursor)
	}
	return next, last, nil
}

package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

const (
	shownReasons = 10
	// maxTallied bounds the groups whose reasons one question counts.
	maxTallied = 100_000
)

// reasonCount counts the groups whose reasons have one headline.
type reasonCount struct {
	Reason   string `json:"reason"`
	Groups   int    `json:"groups"`
	Parked   int    `json:"parked"`
	Retrying int    `json:"retrying"`
}

// tally has the commonest reasons.
type tally struct {
	list[*reasonCount]
	// Groups is how many were counted. With AtLeast there are more.
	Groups int `json:"groups"`
}

func countReasons(ctx context.Context, asked source, filter groupFilter) (found tally, _ error) {
	filter.Status = cmp.Or(filter.Status, statusStuck)
	search, err := newGroupSearch(ctx, asked, filter)
	if err != nil {
		return found, err
	}
	byReason := map[string]*reasonCount{}
	for page := (messages.Page{Limit: countingLimit}); ; {
		groups, next, err := search.list(ctx, page)
		if err != nil {
			return found, err
		}
		for _, each := range groups {
			if byReason[each.why()] == nil {
				byReason[each.why()] = &reasonCount{Reason: strings.Clone(each.why())}
				found.Items = append(found.Items, byReason[each.why()])
			}
			byReason[each.why()].add(each.Status)
		}
		found.Groups += len(groups)
		found.AtLeast = next != ""
		if next == "" || found.Groups >= maxTallied {
			break
		}
		page.After = next
	}
	slices.SortFunc(found.Items, func(a, b *reasonCount) int {
		return cmp.Or(cmp.Compare(b.Groups, a.Groups), strings.Compare(a.Reason, b.Reason))
	})
	found.More = max(0, len(found.Items)-shownReasons)
	found.Items = found.Items[:len(found.Items)-found.More]
	return found, nil
}

func (c *reasonCount) add(status messages.GroupStatus) {
	c.Groups++
	switch status {
	case messages.GroupParked:
		c.Parked++
	case messages.GroupRetrying:
		c.Retrying++
	default:
	}
}

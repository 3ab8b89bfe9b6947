package catalog

import (
	"testing"

	"github.com/parley/parley/messages"
)

func TestPriorityRanking(t *testing.T) {
	t.Parallel()
	const c, l, r = messages.DefaultContract, "local", "remote"
	ranked := []messages.PriorityMatch{
		{Contract: c, Local: l, Remote: r},
		{Contract: c, Local: l},
		{Contract: c, Remote: r},
		{Contract: c},
		{Local: l, Remote: r},
		{Local: l},
		{Remote: r},
		{},
	}
	catalog := Empty()
	for i := len(ranked) - 1; i >= 0; i-- {
		var refusal *messages.Error
		catalog, refusal = catalog.With(&messages.Catalog{
			Services:   map[string]messages.Service{l: {}, r: {}},
			Priorities: []messages.Priority{{PriorityMatch: ranked[i], Level: i + 1}},
		})
		if refusal != nil {
			t.Fatal(refusal)
		}
		if got := catalog.Priority(c, l, r); got != i+1 {
			t.Errorf("%+v is outranked by %+v", ranked[i], ranked[got-1])
		}
	}
}

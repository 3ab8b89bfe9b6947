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

func TestEscapesInASchemaAreNoChange(t *testing.T) {
	t.Parallel()
	with := func(c *Catalog, schema string) *Catalog {
		types := map[string]messages.MessageType{"t": {Schema: messages.JSON(schema)}}
		next, refusal := c.With(&messages.Catalog{MessageTypes: types})
		if refusal != nil {
			t.Fatal(refusal)
		}
		return next
	}
	escaped := with(Empty(), `{"properties":{"caf\u00e9":{"enum":["a\/b\u000a",9007199254740993]}}}`)
	unescaped := with(escaped, `{"properties":{"café":{"enum":["a/b\n",9007199254740993]}}}`)
	if changes := escaped.Diff(unescaped); len(changes) > 0 {
		t.Errorf("%s differs from %s", changes[0].Before, changes[0].After)
	}
	if len(escaped.Diff(with(escaped, `{"properties":{"café":{"enum":["a/b\n",9007199254740992]}}}`))) != 1 {
		t.Error("a changed digit went unseen")
	}
}

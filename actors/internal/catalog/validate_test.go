package catalog

import (
	"testing"

	"github.com/parley/parley/messages"
)

func TestAPostWithoutATypeIsCheckedAhead(t *testing.T) {
	t.Parallel()
	var declared messages.Catalog
	if err := messages.Decode([]byte(`{
		"message_types": {"order": {"schema": {"minimum": 10}}, "count": {"schema": {"type": "integer"}}},
		"contracts": {"ordering": {"order": "initiator", "count": "target"}, "counting": {"count": "any"}},
		"services": {"a": {"contracts": ["ordering", "counting"]}}}`), &declared); err != nil {
		t.Fatal(err)
	}
	c, refusal := Empty().With(&declared)
	if refusal != nil {
		t.Fatal(refusal)
	}
	for _, test := range []struct {
		contract, resolved string
		valid, ahead       bool
	}{
		{"", "order", false, true},
		{"counting", "count", true, true},
		// A verdict on another type does not count.
		{"counting", "order", false, false},
	} {
		ops := []messages.Op{{Kind: messages.OpPost, To: "a", Contract: test.contract, Body: messages.Body{JSON: messages.JSON("7")}}}
		budget := &Budget{}
		verdicts := c.CheckAhead(ops, budget)
		verdicts.Finish()
		spent := budget.spent
		refusal := c.CheckOp(&ops[0], test.resolved, verdicts)
		if ahead := budget.spent == spent; (refusal == nil) != test.valid || ahead != test.ahead {
			t.Errorf("%+v: refusal %v, ahead %t", test, refusal, ahead)
		}
	}
}

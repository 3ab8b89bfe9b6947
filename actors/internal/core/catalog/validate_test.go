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
		body := messages.Body{JSON: messages.JSON("7")}
		ops := []messages.Op{{Kind: messages.OpPost, To: "a", Contract: test.contract, Body: body}}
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

func TestAVerdictHoldsWhileItsTypeIsTheSame(t *testing.T) {
	t.Parallel()
	with := func(before *Catalog, objects string) *Catalog {
		var declared messages.Catalog
		if err := messages.Decode([]byte(objects), &declared); err != nil {
			t.Fatal(err)
		}
		next, refusal := before.With(&declared)
		if refusal != nil {
			t.Fatal(refusal)
		}
		return next
	}
	first := with(Empty(), `{
		"message_types": {"count": {"schema": {"type": "integer"}}, "free": {}, "nothing": {"validation": "empty"}},
		"contracts": {"counting": {"count": "any"}, "open": {"free": "any"}},
		"services": {"a": {"contracts": ["counting"]}, "b": {"contracts": ["open"]}}}`)
	for _, test := range []struct {
		change, to, resolved string
		valid, ahead         bool
	}{
		{`{"services": {"c": {}}}`, "a", "count", true, true},
		{`{"message_types": {"count": {"schema": {"minimum": 10}}}}`, "a", "count", false, false},
		// The type is the same as it was, but the body was checked as another. That check costs no steps.
		{`{"contracts": {"open": {"nothing": "any"}}}`, "b", "nothing", false, true},
	} {
		ops := []messages.Op{{Kind: messages.OpPost, To: test.to, Body: messages.Body{JSON: messages.JSON("7")}}}
		budget := &Budget{}
		verdicts := first.CheckAhead(ops, budget)
		verdicts.Finish()
		spent := budget.spent
		refusal := with(first, test.change).CheckOp(&ops[0], test.resolved, verdicts)
		ahead := budget.spent == spent
		if (refusal == nil) != test.valid || ahead != test.ahead {
			t.Errorf("%+v: refusal %v, ahead %t", test, refusal, ahead)
		}
	}
}

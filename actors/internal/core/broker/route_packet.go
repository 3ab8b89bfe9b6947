package broker

import (
	"unicode/utf8"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Packet is what another broker has sent.
type Packet struct {
	*events.Packet
	From string
	// checked has, for an item whose body is costly to check, a commit of one send that stands for it.
	checked map[*events.RouteItem]*Item
}

// LeaveChecks returns the costly checks of the packet's bodies, to be finished before the broker takes it.
// Each body has a budget of its own, so that its fate does not depend on the batch that it came in.
func (p *Packet) LeaveChecks(in *catalog.Catalog, limits messages.Limits) (left []*Item) {
	for i, item := range p.Batch.GetItems() {
		if item.Message == nil || item.Returned != nil || !in.IsCostly(item.Message.Type) {
			continue
		}
		body, refusal := readBody(item.Message.Form, p.Batch.Bodies[i], limits)
		if refusal != nil {
			continue
		}
		check := &Item{}
		send := messages.Op{Kind: messages.OpSend, Type: item.Message.Type, Body: body}
		check.Commit = &messages.Commit{Ops: []messages.Op{send}}
		check.Verdicts = in.CheckAhead(check.Commit.Ops, &catalog.Budget{})
		p.checked = with(p.checked, item, check)
		left = append(left, check)
	}
	return left
}

// checkBody refuses an item's body that its type does not allow.
func (p *Packet) checkBody(in *catalog.Catalog, item *events.RouteItem, body *messages.Body) *messages.Error {
	check := p.checked[item]
	switch {
	case check == nil:
		return in.CheckBody(item.Message.Type, body)
	case check.Refusal != nil:
		return check.Refusal
	default:
		return in.CheckOp(&check.Commit.Ops[0], item.Message.Type, check.Verdicts)
	}
}

// readBody refuses a body that no request to this broker could have held.
func readBody(form events.BodyForm, content []byte, limits messages.Limits) (messages.Body, *messages.Error) {
	if !hasForm(content, form) {
		return messages.Body{}, messages.BadRequest.Errorf("its body does not have the form that it is said to have")
	}
	body := form.Body(content)
	return body, body.Validate(limits)
}

// hasForm matters since replies hold a stored body unchecked.
func hasForm(content []byte, form events.BodyForm) bool {
	switch form {
	case events.BodyForm_BODY_JSON:
		return messages.JSON(content).IsValid() || messages.CheckJSON(content) == nil
	case events.BodyForm_BODY_TEXT:
		return utf8.Valid(content)
	case events.BodyForm_BODY_BINARY:
		return true
	default:
		return form == events.BodyForm_BODY_NONE && len(content) == 0
	}
}

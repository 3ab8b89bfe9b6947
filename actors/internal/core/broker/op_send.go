package broker

import (
	"bytes"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// sendContent is the content of a send or post, which several dialogs may share.
type sendContent struct {
	op   *messages.Op
	form events.BodyForm
	body []byte
	// validAs are the types for which the body has been checked, if it is shared.
	shared  bool
	validAs []string
}

func (c *commit) sendAll(op *messages.Op, result *messages.Result) *messages.Error {
	payload := sendContent{op: op, shared: op.Handles != nil}
	payload.form, payload.body = events.StoredBody(&op.Body)
	if op.Handles == nil {
		return c.sendOn(op.Handle, &payload, result)
	}
	result.Sends = make([]messages.Result, len(op.Handles))
	for i, handle := range op.Handles {
		if refusal := c.sendOn(handle, &payload, &result.Sends[i]); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (c *commit) sendOn(handle string, payload *sendContent, result *messages.Result) *messages.Error {
	endpoint, refusal := c.endpoint(handle)
	if refusal != nil {
		return refusal
	}
	message := &events.Message{
		Origin: c.change.Origin, SentAt: c.now, Headers: payload.op.Headers, BestEffort: payload.op.BestEffort,
	}
	send := reuse(&c.reused.send, group.Send{Endpoint: endpoint.ID(), Message: content.Loaded{Message: message}})
	// A worker's commit is never refused for what the other side did, nor any commit for a fault that it
	// has only just run into.
	send.Lenient = c.grant != nil || message.BestEffort || c.faulted[endpoint.HandleName()]
	if !endpoint.OneWay {
		message.Type, refusal = c.checkContent(endpoint.ContractRevision, endpoint.ID().Role(), payload)
		if refusal != nil {
			return refusal
		}
		message.Form, send.Message.Body = c.storedAs(message.Type, payload.form, payload.body)
	}
	delivered := c.askAndTransmit(endpoint.Group, send)
	if !delivered {
		c.faulted = with(c.faulted, endpoint.HandleName(), true)
	}
	if send.Sent && delivered {
		result.Seq = &message.Seq
	} else {
		result.Delivered = new(false)
	}
	return send.Refusal
}

func (c *commit) checkContent(revision uint64, role messages.Role, payload *sendContent) (string, *messages.Error) {
	messageType, refusal := catalog.ResolveType(c.terms(revision), role, payload.op.Type)
	if refusal != nil {
		return "", refusal
	}
	if slices.Contains(payload.validAs, messageType) {
		return messageType, nil
	}
	if payload.shared {
		payload.validAs = append(payload.validAs, messageType)
	}
	return messageType, c.catalog.CheckOp(payload.op, messageType, c.caller.item.Verdicts)
}

// storedAs returns a body that has been checked for a type, as it is to be stored. What was checked
// as JSON arrives as JSON, though it came as text or bytes.
func (b *Broker) storedAs(messageType string, form events.BodyForm, body []byte) (events.BodyForm, []byte) {
	if form == events.BodyForm_BODY_JSON || form == events.BodyForm_BODY_NONE {
		return form, body
	}
	switch b.catalog.Declared().MessageTypes[messageType].Validation {
	case messages.ValidateJSON, messages.ValidateJSONSchema:
		// Spacing stays, since an entry takes two bodies that start at one byte for the same.
		return events.BodyForm_BODY_JSON, bytes.TrimPrefix(body, []byte("\uFEFF"))
	default:
		return form, body
	}
}

package inbound

import (
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// namesGroups reports whether a route has a rule of its own for a message's group.
func namesGroups(route *messages.Source) bool {
	return route.GroupToken != 0 || route.GroupHeader != "" || route.GroupPointer != ""
}

// findGroup refuses a message that lacks what names its group, since in a group of its own it
// would lose its order.
func findGroup(op *messages.Op, route *messages.Source, message *nats.Msg, contentType string) *messages.Error {
	var refusal *messages.Error
	var missing string
	switch {
	case route.GroupToken != 0:
		missing = "token at group_token in its subject"
		if tokens := strings.Split(message.Subject, "."); route.GroupToken <= len(tokens) {
			op.ToGroup = tokens[route.GroupToken-1]
		}
	case route.GroupHeader != "":
		missing = "header " + route.GroupHeader
		op.ToGroup, refusal = soleValue(message.Header, route.GroupHeader)
	case route.GroupPointer != "" && op.JSON == nil && len(message.Data) > 0:
		return messages.BadRequest.Errorf("the message's group is named at %s in a JSON body, but %s",
			route.GroupPointer, whyNotJSON(message.Data, contentType))
	case route.GroupPointer != "":
		missing = "string or number at " + route.GroupPointer + " in a JSON body"
		op.ToGroup, refusal = messages.GroupAt(op.JSON, route.GroupPointer)
	}
	if refusal == nil && missing != "" && op.ToGroup == "" {
		return messages.BadRequest.Errorf("the message has no %s, which names its group", missing)
	}
	return refusal
}

func whyNotJSON(payload []byte, contentType string) string {
	if !mayBeJSON(contentType) {
		return "its Content-Type is " + messages.Quote(contentType)
	}
	if refusal := messages.CheckJSON(messages.TrimJSON(payload)); refusal != nil {
		return "its body cannot be read as one: " + refusal.Message
	}
	return "its body is too large"
}

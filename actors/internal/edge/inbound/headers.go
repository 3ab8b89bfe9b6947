package inbound

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

// CheckHeadersWhole refuses a message whose headers nats.go could not read to their end. A line
// break in a value makes it drop all of them, or those that follow, and it delivers the message
// even so. Only the size that the message had on the wire tells.
func CheckHeadersWhole(message *nats.Msg) *messages.Error {
	// Less than this is a few more spaces after colons. It cannot hide a header.
	const shortestDropped = len("\r\nk: v\r\n")
	unread := message.Size() - len(message.Subject) - len(message.Reply) - len(message.Data)
	if message.Header != nil {
		unread -= len("NATS/1.0\r\n\r\n")
	}
	for name, values := range message.Header {
		for _, value := range values {
			unread -= len(name) + len(value) + len(": \r\n")
		}
	}
	if unread >= shortestDropped || message.Header == nil && unread > 0 {
		return BrokenHeaders()
	}
	return nil
}

// BrokenHeaders is the refusal of [CheckHeadersWhole].
func BrokenHeaders() *messages.Error {
	return messages.BadRequest.Errorf("the message's headers cannot be read, so its group, type and id are unknown; " +
		"the usual cause is a line break in a header's value")
}

// distinctValues returns a header's values whatever its case, which HTTP bridges change.
func distinctValues(headers nats.Header, name string) []string {
	var values []string
	for given, more := range headers {
		if strings.EqualFold(given, name) {
			values = append(values, more...)
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// soleValue returns a header that can have only one value, which may be repeated.
func soleValue(headers nats.Header, name string) (string, *messages.Error) {
	values := distinctValues(headers, name)
	if len(values) == 0 {
		return "", nil
	}
	value := strings.ToValidUTF8(values[0], "\uFFFD")
	if len(values) > 1 {
		return value, messages.BadRequest.Errorf("header %s is given as both %s and %s; it takes one value",
			name, messages.Quote(values[0]), messages.Quote(values[1]))
	}
	return value, nil
}

// readHeaders takes out the headers that address a message, and leaves it the others.
func readHeaders(in *broker.Inbound, route *messages.Source, headers nats.Header) (refusal *messages.Error) {
	op := &in.Commit.Ops[0]
	// Each is read once, however many ways its name is spelled.
	var read []string
	take := func(name string, into *string) {
		if slices.Contains(read, name) {
			return
		}
		read = append(read, name)
		value, conflict := soleValue(headers, name)
		*into = value
		refusal = cmp.Or(refusal, conflict)
	}
	var timeout string
	for name, values := range headers {
		value := strings.Join(values, ", ")
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			refusal = messages.BadRequest.Errorf("header %s is not UTF-8 text", messages.Quote(name))
			name = strings.ToValidUTF8(name, "\uFFFD")
			value = strings.ToValidUTF8(value, "\uFFFD")
		}
		is := func(known string) bool { return strings.EqualFold(name, known) }
		switch {
		case is(messages.HeaderClient), is(messages.HeaderGroup) && namesGroups(route):
		case in.Name == messages.FromSource && isForTheStream(name):
		case is(messages.HeaderType):
			take(messages.HeaderType, &op.Type)
		case is(messages.HeaderGroup):
			take(messages.HeaderGroup, &op.ToGroup)
		case is(messages.HeaderContract):
			take(messages.HeaderContract, &op.Contract)
		case is(messages.HeaderID):
			take(messages.HeaderID, &in.Commit.ID)
		case is(messages.HeaderTimeout) && in.Name == messages.FromCall:
			take(messages.HeaderTimeout, &timeout)
		case op.Headers == nil:
			op.Headers = messages.Headers{name: value}
		default:
			op.Headers[name] = value
		}
	}
	if slices.Contains(read, messages.HeaderTimeout) {
		refusal = cmp.Or(refusal, readTimeout(in, timeout))
	}
	return cmp.Or(refusal, messages.CheckID(messages.HeaderID, in.Commit.ID))
}

// isForTheStream reports whether a header served only to store its message. That includes the id: a stream may
// store one id twice, and two streams may have the same id. Only the source's cursor decides what is new.
func isForTheStream(header string) bool {
	switch header {
	case "Nats-Batch-Id", "Nats-Batch-Sequence", "Nats-Batch-Commit":
		return true
	}
	return strings.EqualFold(header, messages.HeaderID) || strings.HasPrefix(header, "Nats-Expected-")
}

func readTimeout(in *broker.Inbound, value string) *messages.Error {
	timeout, err := messages.ParseDuration(value)
	if err != nil || timeout == 0 || timeout == messages.Never {
		return messages.BadRequest.Errorf("%s is %s; it must be a duration above 0s, such as 30s",
			messages.HeaderTimeout, messages.Quote(value))
	}
	in.Timeout = timeout
	return nil
}

// Package inbound reads a plain NATS message as a message for a service.
package inbound

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/catalog"
	"github.com/parley/parley/messages"
)

// Reader holds what messages are checked against.
type Reader struct {
	Limits  messages.Limits
	Catalog *catalog.Catalog
}

// Read returns a message as a post along a route. One that is not valid has its Refusal set.
func (r Reader) Read(caller broker.Caller, route *messages.Source, message *nats.Msg) *broker.Inbound {
	in := &broker.Inbound{Caller: caller, Timeout: messages.DefaultCallTimeout}
	in.Commit = &messages.Commit{Ops: []messages.Op{{Kind: messages.OpPost, To: route.To, Type: route.Type, Contract: route.Contract}}}
	op := &in.Commit.Ops[0]
	headerRefusal := readHeaders(in, message.Header)
	op.Body = r.readBody(message.Data, header(message, messages.HeaderContentType))
	if caller.Name == messages.FromSource {
		in.Subject = messages.Clip(message.Subject, messages.MaxReasonBytes)
	}
	if in.Refusal = cmp.Or(headerRefusal, op.Body.Validate(r.Limits), findGroup(op, route, message), op.Validate(r.Limits)); in.Refusal != nil {
		return in
	}
	in.Verdicts = r.Catalog.CheckAhead(in.Commit.Ops, &catalog.Budget{})
	if in.Commit.ID != "" {
		// Ids are private to their target, whose name has no space. Other headers are left out of
		// the digest, since a publisher's second try has a new traceparent.
		in.Commit.ID = "to " + op.To + " " + in.Commit.ID
		sum := sha256.New()
		_, _ = fmt.Fprintf(sum, "%q%q%q%q%s", in.Subject, op.Type, op.Contract, op.ToGroup, op.Bytes())
		in.Digest = sum.Sum(nil)[:16]
	}
	return in
}

// header returns a header whatever its case, which HTTP bridges change.
func header(message *nats.Msg, name string) string {
	values := message.Header[name]
	for given, others := range message.Header {
		if values == nil && strings.EqualFold(given, name) {
			values = others
		}
	}
	return strings.Join(values, ", ")
}

func readHeaders(in *broker.Inbound, headers nats.Header) (refusal *messages.Error) {
	op := &in.Commit.Ops[0]
	for name, values := range headers {
		value := strings.Join(values, ", ")
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			refusal = messages.BadRequest.Errorf("header %s is not UTF-8 text", messages.Quote(name))
			name, value = strings.ToValidUTF8(name, "\uFFFD"), strings.ToValidUTF8(value, "\uFFFD")
		}
		switch is := func(known string) bool { return strings.EqualFold(name, known) }; {
		case is(messages.HeaderClient):
		case is(messages.HeaderType):
			op.Type = value
		case is(messages.HeaderGroup):
			op.ToGroup = value
		case is(messages.HeaderContract):
			op.Contract = value
		case is(messages.HeaderID):
			in.Commit.ID, refusal = value, cmp.Or(refusal, messages.CheckID(messages.HeaderID, value))
		case is(messages.HeaderTimeout) && in.Name == messages.FromCall:
			var err error
			if in.Timeout, err = messages.ParseDuration(value); err != nil || in.Timeout == 0 || in.Timeout == messages.Never {
				refusal = messages.BadRequest.Errorf("%s is %s; it must be a duration above 0s, such as 30s", messages.HeaderTimeout, messages.Quote(value))
			}
		case op.Headers == nil:
			op.Headers = messages.Headers{name: value}
		default:
			op.Headers[name] = value
		}
	}
	return refusal
}

func (r Reader) readBody(payload []byte, contentType string) messages.Body {
	if len(payload) == 0 {
		return messages.Body{}
	}
	if len(payload) <= r.Limits.BodyBytes() {
		value := bytes.Trim(bytes.TrimPrefix(payload, []byte("\uFEFF")), " \t\r\n")
		if mayBeJSON(contentType) && messages.CheckJSON(value) == nil {
			return messages.Body{JSON: value}
		}
		if utf8.Valid(payload) && messages.QuotedSize(payload) <= r.Limits.RequestBytes() {
			return messages.Body{Text: new(string(payload))}
		}
	}
	return messages.Body{Binary: payload}
}

func mayBeJSON(contentType string) bool {
	if contentType == "" {
		return true
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// findGroup refuses a message that lacks what names its group, since in a group of its own it
// would lose its order.
func findGroup(op *messages.Op, route *messages.Source, message *nats.Msg) *messages.Error {
	var missing string
	switch {
	case route.GroupToken != 0:
		op.ToGroup, missing = "", "token at group_token in its subject"
		if tokens := strings.Split(message.Subject, "."); route.GroupToken <= len(tokens) {
			op.ToGroup = tokens[route.GroupToken-1]
		}
	case route.GroupHeader != "":
		op.ToGroup, missing = header(message, route.GroupHeader), "header "+route.GroupHeader
	case route.GroupPointer != "":
		op.ToGroup, _ = messages.Lookup(op.JSON, route.GroupPointer)
		missing = "string or number at " + route.GroupPointer + " in a JSON body"
	}
	if missing != "" && op.ToGroup == "" {
		return messages.BadRequest.Errorf("the message has no %s, which names its group", missing)
	}
	return nil
}

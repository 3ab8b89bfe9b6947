// Package inbound reads a plain NATS message as a message for a service.
package inbound

import (
	"cmp"
	"crypto/sha256"
	"log/slog"
	"mime"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
)

// Reader holds what messages are checked against.
type Reader struct {
	Limits  messages.Limits
	Catalog *catalog.Catalog
	// Logger hears of a panic. It defaults to [slog.Default].
	Logger *slog.Logger
}

// Read returns a message as a post along a route. One that is not valid, or that makes the reading
// panic, has its Refusal set. The message must be as it came from its subscription.
func (r Reader) Read(caller broker.Caller, route *messages.Source, message *nats.Msg) *broker.Inbound {
	in := &broker.Inbound{Caller: caller, Timeout: messages.DefaultCallTimeout}
	// Until it has been read, the body is bytes, which is how a panic leaves it for the dead letter.
	in.Commit = &messages.Commit{Ops: []messages.Op{{
		Kind: messages.OpPost, To: route.To, Type: route.Type, Contract: route.Contract,
		Body: messages.Body{Binary: message.Data},
	}}}
	if caller.Name == messages.FromSource {
		in.Subject = messages.Clip(message.Subject, messages.MaxReasonBytes)
	}
	in.Refusal = Guard(r.Logger, func() *messages.Error { return r.fill(in, route, message) })
	return in
}

func (r Reader) fill(in *broker.Inbound, route *messages.Source, message *nats.Msg) *messages.Error {
	op := &in.Commit.Ops[0]
	headerRefusal := readHeaders(in, route, message.Header)
	// Content types that differ are joined, and so do not say JSON.
	contentType := strings.Join(distinctValues(message.Header, messages.HeaderContentType), ", ")
	op.Body = r.readBody(message.Data, contentType)
	groupRefusal := findGroup(op, route, message, contentType)
	headerRefusal = cmp.Or(CheckHeadersWhole(message), headerRefusal)
	refusal := cmp.Or(headerRefusal, op.Body.Validate(r.Limits), groupRefusal, op.Validate(r.Limits))
	if refusal != nil {
		return refusal
	}
	in.Verdicts = r.Catalog.CheckAhead(in.Commit.Ops, &catalog.Budget{})
	if in.Commit.ID != "" {
		in.Commit.ID = broker.PrivateID(op.To, in.Commit.ID)
		// Other headers are left out of the digest, since a publisher's second try has a new traceparent.
		in.Digest = digest(in.Subject, op)
	}
	return nil
}

// digest tells messages with one id apart. Stored receipts hold it, so it must not change.
func digest(subject string, op *messages.Op) []byte {
	const keptBytes = 16
	names := make([]byte, 0, 128)
	for _, name := range [...]string{subject, op.Type, op.Contract, op.ToGroup} {
		names = strconv.AppendQuote(names, name)
	}
	sum := sha256.New()
	sum.Write(names)
	sum.Write(op.Bytes())
	return sum.Sum(nil)[:keptBytes]
}

func (r Reader) readBody(payload []byte, contentType string) messages.Body {
	if len(payload) == 0 {
		return messages.Body{}
	}
	if len(payload) <= r.Limits.BodyBytes() {
		value := messages.TrimJSON(payload)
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

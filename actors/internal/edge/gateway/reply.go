package gateway

import (
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/messages"
)

// buffers hold replies until they are sent. NATS copies what it publishes.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Prepare encodes a message, and returns what sends it.
func (g *Gateway) Prepare(out *broker.Outgoing) (send func()) {
	buffer, _ := buffers.Get().(*[]byte)
	data, failure := g.encode(out, buffer)
	if failure != nil {
		return func() { g.refuseNow(out.To, failure) }
	}
	message := &nats.Msg{Subject: out.To.ReplyTo, Data: data}
	if out.Headers != nil {
		message.Header = make(nats.Header, len(out.Headers))
		for name, value := range out.Headers {
			message.Header.Set(name, value)
		}
	}
	if out.Refusal != nil {
		message.Header = nats.Header{
			messages.HeaderError:     {headerText(out.Refusal.Message)},
			messages.HeaderErrorCode: {strconv.Itoa(out.Refusal.Code.Status())},
		}
	}
	tokens := out.Tokens
	if tokens.Last > tokens.After {
		message.Reply = g.bounces.subject(tokens)
	}
	return func() {
		g.Stats.answer(out.To, out.Refusal, out.BatchReplies())
		if err := g.Conn.PublishMsg(message); err != nil {
			g.Logger.Warn("a reply could not be sent", "error", err)
			g.release(tokens)
		}
		buffers.Put(buffer)
	}
}

func (g *Gateway) encode(out *broker.Outgoing, buffer *[]byte) (data []byte, failure *messages.Error) {
	failure = inbound.Guard(g.Logger, func() *messages.Error {
		if out.To.Binary {
			if encoded, isBinary := out.AppendBinary((*buffer)[:0]); isBinary {
				*buffer = encoded
				data = encoded
				return nil
			}
		}
		var err error
		data, err = out.Payload.Encode()
		if err != nil {
			g.Logger.Error("a reply could not be encoded", "error", err)
			return messages.Internal.Errorf("the reply could not be encoded; the broker's log has the cause")
		}
		return nil
	})
	return data, failure
}

// refuseNow sends a refusal that depends on nothing in the journal.
func (g *Gateway) refuseNow(to *broker.Caller, refusal *messages.Error) {
	if to.ReplyTo != "" {
		g.Prepare(new(broker.Refusal(to, refusal)))()
	}
}

// headerText keeps a message on one short line.
func headerText(message string) string {
	const headerBytes = 512
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, messages.Clip(message, headerBytes))
}

// Package gateway joins a broker to NATS: requests in, in the order of their arrival, and replies
// out. Decoding, validation and encoding happen here, beside the broker rather than in it.
package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/messages"
)

// inlineBytes is the size up to which a goroutine for decoding would cost more than it saves.
const inlineBytes = 64 << 10

// Gateway is the broker's end of the clients' NATS.
type Gateway struct {
	conn          *nats.Conn
	prefix        string
	limits        messages.Limits
	log           *slog.Logger
	gone          goneSubjects
	engine        *engine.Engine
	subscriptions []*nats.Subscription
}

// New returns a gateway that can send, and does not listen yet.
func New(conn *nats.Conn, brokerName string, limits messages.Limits, log *slog.Logger) *Gateway {
	return &Gateway{conn: conn, prefix: messages.Subjects(brokerName).Prefix(), limits: limits, log: log, gone: newGoneSubjects(conn)}
}

// Open starts to pass requests to an engine.
func (g *Gateway) Open(to *engine.Engine) error {
	g.engine = to
	// One subscription takes every verb, so that a caller's requests keep their order. It is in no
	// queue group, so that a frozen former leader swallows nothing.
	for subject, handler := range map[string]nats.MsgHandler{g.prefix + ">": g.admit, g.gone.wildcard(): g.noticeGone} {
		subscription, err := g.conn.Subscribe(subject, handler)
		if err == nil {
			g.subscriptions = append(g.subscriptions, subscription)
			err = subscription.SetPendingLimits(-1, messages.MaxAdmittedBytes)
		}
		if err != nil {
			return fmt.Errorf("subscribe to %s: %w", subject, err)
		}
	}
	return g.conn.Flush()
}

// Close stops listening. Requests that were not yet admitted get no answer.
func (g *Gateway) Close() {
	for _, subscription := range g.subscriptions {
		// It fails only if the connection is gone, which has the same effect.
		_ = subscription.Unsubscribe()
	}
}

// Flush returns when NATS has all that was sent, and all that it had routed here is admitted.
func (g *Gateway) Flush(ctx context.Context) error {
	admitted := make(chan struct{})
	if err := g.conn.Flush(); err != nil {
		return err
	}
	if err := g.conn.Barrier(func() { close(admitted) }); err != nil {
		return err
	}
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// action is a decoded request.
type action = func(*broker.Broker)

func (g *Gateway) admit(message *nats.Msg) {
	area, rest, _ := strings.Cut(strings.TrimPrefix(message.Subject, g.prefix), ".")
	if area == "advisory" {
		return
	}
	caller := broker.Caller{Client: messages.Clip(message.Header.Get(messages.HeaderClient), messages.MaxNameBytes), ReplyTo: safeReply(message.Reply)}
	var run action
	decode := func() {
		var refusal *messages.Error
		if run, refusal = g.decode(area, rest, caller, message.Data); refusal != nil {
			// Through the broker, so that it does not overtake the replies to earlier requests.
			run = func(b *broker.Broker) { b.Refuse(caller.ReplyTo, refusal) }
		}
	}
	task := engine.Task{Run: func(b *broker.Broker) { run(b) }, Bytes: len(message.Data)}
	var ready chan struct{}
	if len(message.Data) <= inlineBytes {
		decode()
	} else {
		ready = make(chan struct{})
		task.Ready = ready
	}
	switch {
	case !g.engine.Submit(task):
		g.refuseNow(caller.ReplyTo, messages.Busy.Errorf("the broker has too many requests waiting; send this one again, with the same id"))
	case ready != nil:
		go func() {
			defer close(ready)
			decode()
		}()
	}
}

func (g *Gateway) decode(area, rest string, caller broker.Caller, data []byte) (action, *messages.Error) {
	if limit := g.limits.RequestBytes(); len(data) > limit {
		return nil, messages.TooLarge.Errorf("the request is %d bytes long; the limit is %d, half of max_payload", len(data), limit)
	}
	switch area {
	case "api":
		verb, name, _ := strings.Cut(rest, ".")
		caller.Name = name
		request, refusal := g.decodeAPI(messages.Verb(verb), caller, data)
		return func(b *broker.Broker) { b.Handle(request) }, refusal
	case "admin":
		request, refusal := broker.DecodeAdmin(messages.Verb(rest), data)
		return func(b *broker.Broker) { b.HandleAdmin(&caller, request) }, refusal
	default:
		return nil, messages.UnknownChoice("the subject's third token", area, "api", "admin")
	}
}

// safeReply drops a reply subject with which a caller could make the broker publish where the
// caller itself may not. NATS permissions do not cover reply subjects.
func safeReply(subject string) string {
	if strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "parley.") {
		return ""
	}
	return subject
}

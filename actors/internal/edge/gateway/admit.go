package gateway

import (
	"context"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

// inlineBytes is the size up to which a goroutine for decoding would cost more than it saves.
const inlineBytes = 64 << 10

var operationBytes = int(reflect.TypeFor[messages.Op]().Size())

// action is a decoded request.
type action = func(*broker.Broker)

// split returns the third token of a request's subject, and the rest.
func (g *Gateway) split(subject string) (area, rest string) {
	area, rest, _ = strings.Cut(strings.TrimPrefix(subject, g.prefix), ".")
	return area, rest
}

func newCaller(message *nats.Msg, replyTo string, verb int, arrived time.Time) *broker.Caller {
	client := messages.Clip(message.Header.Get(messages.HeaderClient), messages.MaxNameBytes)
	return &broker.Caller{Client: client, ReplyTo: replyTo, Verb: verb, Arrived: arrived}
}

func (g *Gateway) admit(message *nats.Msg) {
	area, rest := g.split(message.Subject)
	if area == "advisory" || area == "activation" || area == progressArea {
		return
	}
	if area == routeArea {
		g.admitPacket(rest, message)
		return
	}
	caller := newCaller(message, g.safeReply(message.Reply), verbIndex(area, rest), time.Now())
	g.Stats.arrive(caller.Verb)
	isInbound := area == "post" || area == "call"
	unanswered := isInbound && caller.ReplyTo == ""
	if unanswered {
		g.unanswered.heard.Add(1)
	}
	if isInbound && g.admitToSpool(rest, caller, message) {
		return
	}
	if area == "admin" && len(message.Data) <= g.Limits().RequestBytes() {
		if g.admitSideRequest(messages.Verb(rest), caller, message) {
			return
		}
	}
	var run action
	task := engine.Task{Run: func(b *broker.Broker) { run(b) }, Bytes: footprint(area, message.Data)}
	if unanswered {
		g.backlog.countInBurst(&task)
		g.settleAfter(&task)
	}
	if g.needsLine() {
		g.admitToLine(caller, message, task, &run)
		return
	}
	if len(message.Data) <= inlineBytes {
		run = g.decode(area, rest, caller, message)
		g.submit(caller, task)
		return
	}
	ready := make(chan struct{})
	task.Ready = ready
	if g.submit(caller, task) {
		go func() {
			defer close(ready)
			run = g.decode(area, rest, caller, message)
		}()
	}
}

// footprint estimates the memory that a request takes while it waits. A short operation takes ten times its text
// once it is decoded. Operations are counted without decoding, since a large request is decoded only once admitted.
func footprint(area string, data []byte) int {
	if area != "api" {
		return len(data)
	}
	return len(data) + min(messages.CountOperations(data), messages.MaxOps)*operationBytes
}

// settleAfter makes a post without a reply subject count as settled once its task has run.
func (g *Gateway) settleAfter(task *engine.Task) {
	run := task.Run
	task.Run = func(core *broker.Broker) {
		run(core)
		g.unanswered.settle(1, core.Position())
	}
}

// submit refuses a request when too many are waiting. A request without a reply subject cannot be refused, so it waits.
func (g *Gateway) submit(caller *broker.Caller, task engine.Task) bool {
	if caller.ReplyTo == "" {
		return g.submitOrWait(task)
	}
	submitted := g.engine.Submit(task)
	if !submitted {
		g.refuseNow(caller, tooBusy())
	}
	return submitted
}

// submitOrWait waits until the engine takes the task. It returns false if the engine has stopped.
func (g *Gateway) submitOrWait(task engine.Task) bool {
	for !g.engine.Submit(task) {
		if g.engine.Do(context.Background(), func(*broker.Broker) {}) != nil {
			return false
		}
	}
	return true
}

func tooBusy() *messages.Error {
	return messages.Busy.Errorf("the broker has too many requests waiting; send this one again, with the same id")
}

func (g *Gateway) decode(area, rest string, caller *broker.Caller, message *nats.Msg) action {
	run, _ := g.decodeForChecks(area, rest, caller, message)
	return run
}

// decodeForChecks also returns the items that have costly checks left.
func (g *Gateway) decodeForChecks(
	area, rest string, caller *broker.Caller, message *nats.Msg,
) (run action, unchecked []*broker.Item) {
	refusal := inbound.Guard(g.Logger, func() (refusal *messages.Error) {
		run, unchecked, refusal = g.decodeArea(area, rest, caller, message)
		return refusal
	})
	if refusal != nil {
		// Through the broker, so that it does not overtake the replies to earlier requests.
		return func(b *broker.Broker) { b.Refuse(caller, refusal) }, nil
	}
	return run, unchecked
}

func (g *Gateway) decodeArea(
	area, rest string, caller *broker.Caller, message *nats.Msg,
) (run action, unchecked []*broker.Item, refusal *messages.Error) {
	switch limit := g.Limits().RequestBytes(); {
	case area == "post" || area == "call":
		in, handle := g.readInbound(area, rest, caller, message)
		run = func(b *broker.Broker) { handle(b, in) }
		unchecked = withChecksLeft(nil, &in.Item)
	case len(message.Data) > limit:
		refusal = messages.TooLarge.Errorf("the request is %d bytes long; the limit is %d, half of max_payload",
			len(message.Data), limit)
	case area == "api":
		verb, name, _ := strings.Cut(rest, ".")
		caller.Name = name
		var request *broker.Request
		var recycle func()
		request, recycle, refusal = g.decodeAPI(messages.Verb(verb), *caller, message.Data)
		run = func(b *broker.Broker) {
			b.Handle(request)
			recycle()
		}
		for i := 0; refusal == nil && i < len(request.Items); i++ {
			unchecked = withChecksLeft(unchecked, &request.Items[i])
		}
	case area == "read":
		verb, name, _ := strings.Cut(rest, ".")
		caller.Name = name
		var request broker.Admin
		request, refusal = broker.DecodeRead(messages.Verb(verb), message.Data)
		run = func(b *broker.Broker) { b.HandleAdmin(caller, request) }
	case area == "admin":
		var request broker.Admin
		refusal = g.checkApplySize(messages.Verb(rest), message.Data)
		if refusal == nil {
			request, refusal = broker.DecodeAdmin(messages.Verb(rest), message.Data)
		}
		run = func(b *broker.Broker) { b.HandleAdmin(caller, request) }
	default:
		refusal = messages.UnknownChoice("the subject's third token", area, "api", "post", "call", "read", "admin")
	}
	return run, unchecked, refusal
}

// readInbound returns a post or call, and the broker's method for it.
func (g *Gateway) readInbound(
	area, service string, caller *broker.Caller, message *nats.Msg,
) (*broker.Inbound, func(*broker.Broker, *broker.Inbound)) {
	caller.Name = messages.FromPost
	handle := (*broker.Broker).HandlePost
	if area == "call" {
		caller.Name = messages.FromCall
		handle = (*broker.Broker).HandleCall
	}
	reader := inbound.Reader{Limits: g.Limits(), Catalog: g.engine.Catalog(), Logger: g.Logger}
	in := reader.Read(*caller, &messages.Source{To: service}, message)
	in.Lost = g.onLost
	if area == "call" && in.Refusal == nil && caller.ReplyTo == "" {
		in.Refusal = messages.BadRequest.Errorf("a call needs a reply subject; a post does not")
	}
	return in, handle
}

// safeReply drops a reply subject with which a caller could make the broker publish where the
// caller itself may not. NATS permissions do not cover reply subjects.
func (g *Gateway) safeReply(subject string) string {
	if subject == "" {
		return ""
	}
	if !isSafeSubject(subject) || g.relay.Covers(subject) {
		g.unsafeReplies.Do(func() {
			const warning = "a request gets no reply: " +
				"its reply subject must start with _, and lie outside sources and sinks"
			g.Logger.Warn(warning, "subject", messages.Clip(subject, messages.MaxNameBytes))
		})
		return ""
	}
	return subject
}

func isSafeSubject(subject string) bool {
	return strings.HasPrefix(subject, messages.InboxMark) && len(subject) <= messages.MaxIDBytes &&
		utf8.ValidString(subject) && messages.IsLiteralSubject(subject)
}

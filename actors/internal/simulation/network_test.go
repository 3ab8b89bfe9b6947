package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

const resendAfter = 2 * time.Second

// network carries requests to every process that leads or thinks so, and replies back, in any order.
type network struct {
	open    []*exchange
	packets []packet
	// copies are the requests that reached a process. The index is the reply subject.
	copies []*requestCopy
}

// exchange is a request that a client repeats until it has an answer.
type exchange struct {
	name     string
	request  messages.Request
	then     func(*messages.Reply)
	resendAt time.Time
	// position is where a commit was first acknowledged.
	position uint64
}

type requestCopy struct {
	*exchange
	// handled is the broker's time when it took the request, and arrived the scheduler's.
	handled, arrived time.Time
}

// packet is a reply, or else a request to a process.
type packet struct {
	*exchange
	to    *process
	reply *messages.Reply
}

func (w *world) ask(name string, request messages.Request, then func(*messages.Reply)) {
	if refusal := request.Validate(core.Limits); refusal != nil {
		w.failf("%v", refusal)
	}
	w.open = append(w.open, &exchange{name: name, request: request, then: then})
}

func (w *world) resend() {
	now := time.Now()
	for _, e := range w.open {
		if e.resendAt.After(now) {
			continue
		}
		for _, p := range w.processes {
			if p.engine != nil {
				w.packets = append(w.packets, packet{exchange: e, to: p})
				e.resendAt = now.Add(resendAfter)
			}
		}
	}
}

func (w *world) deliver(next packet) {
	what := "request"
	if next.reply != nil {
		what = "reply"
	}
	if w.faulty() {
		if w.random.IntN(2) == 0 {
			w.note(what + " lost")
			return
		}
		what += " repeated"
		w.packets = append(w.packets, next)
	}
	w.note(what)
	switch i := slices.Index(w.open, next.exchange); {
	case next.reply != nil && i >= 0:
		take(&w.open, i).then(next.reply)
	case next.reply == nil && next.to.alive.Err() == nil:
		next.to.submit(next.exchange)
	}
}

// submit has requests handled in one step.
func (p *process) submit(exchanges ...*exchange) {
	first := len(p.copies)
	for _, e := range exchanges {
		p.copies = append(p.copies, &requestCopy{exchange: e})
	}
	copies := p.copies[first:]
	p.engine.Submit(engine.Task{Run: func(b *broker.Broker) {
		for i, c := range copies {
			c.handled = b.Now()
			c.arrived = time.Now()
			caller := broker.Caller{Name: c.name, ReplyTo: strconv.Itoa(first + i)}
			b.Handle(&broker.Request{Caller: caller, Items: []broker.Item{{Request: c.request}}})
		}
	}})
}

// carryReply checks every reply as it leaves a process, before it can be lost.
func (w *world) carryReply(from *process, message sent) {
	if message.to == crowdName {
		w.hearCrowd(from, message)
		return
	}
	if message.to == scanSubject || strings.HasPrefix(message.to, querySubject) {
		from.hearRead(message)
		return
	}
	index, err := strconv.Atoi(message.to)
	if err != nil {
		return // An announcement.
	}
	c := w.copies[index]
	reply := &messages.Reply{}
	if err := messages.Decode(message.data, reply); err != nil || message.err != nil {
		w.failf("a reply cannot be encoded or decoded: %v, %v", message.err, err)
	}
	w.note(string(message.data), from.id, index)
	from.checkHolders(c, reply)
	w.checkAcknowledged(c.exchange, reply)
	if c.name != payments {
		w.packets = append(w.packets, packet{exchange: c.exchange, reply: reply})
		return
	}
	for _, delivery := range reply.Deliveries {
		w.charging = append(w.charging, delivery.Tx)
	}
}

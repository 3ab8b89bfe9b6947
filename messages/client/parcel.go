package client

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// parcel is the attempts that travel as one NATS message.
type parcel struct {
	client   *Client
	attempts []*attempt
	// counted tells that the batcher counts it as in flight.
	counted bool
	sent    time.Time

	// landing keeps a late answer from settling an attempt, which its caller then recycles, while a
	// failure is still on its way through them.
	landing sync.Mutex
	landed  bool
}

var (
	// payloads hold a message until it is sent. NATS copies what it publishes.
	payloads = sync.Pool{New: func() any { return new([]byte) }}
	// answers hold its replies until each is with its attempt.
	answers = sync.Pool{New: func() any { return new(messages.BatchReply) }}
)

func (p *parcel) send() {
	payload, _ := payloads.Get().(*[]byte)
	defer payloads.Put(payload)
	first := p.attempts[0]
	verb := messages.VerbBatch
	if len(p.attempts) == 1 {
		verb = first.verb
	}
	if p.client.link.speaksJSON {
		*payload = joinJSON((*payload)[:0], p.attempts)
	} else {
		*payload = joinBinary((*payload)[:0], p.attempts)
	}
	p.sent = time.Now()
	message := &nats.Msg{Subject: p.client.subject(verb), Data: *payload}
	p.client.link.send(message, replyPatience+first.wait, first.wait != 0, p.land)
}

func joinBinary(data []byte, attempts []*attempt) []byte {
	data = append(data, messages.BinaryMark)
	if len(attempts) == 1 {
		return append(data, attempts[0].data...)
	}
	for _, a := range attempts {
		data = messages.AppendToBinaryBatch(data, a.verb, a.data)
	}
	return data
}

func joinJSON(data []byte, attempts []*attempt) []byte {
	if len(attempts) == 1 {
		return append(data, attempts[0].data...)
	}
	data = append(data, `{"requests":[`...)
	for _, a := range attempts {
		data = append(data, `{"`...)
		data = append(data, a.verb...)
		data = append(data, `":`...)
		data = append(data, a.data...)
		data = append(data, `},`...)
	}
	return append(data[:len(data)-1], `]}`...)
}

// land takes the answer or a failure. It may be called with both, in either order.
func (p *parcel) land(answer *nats.Msg, failure error) {
	p.landing.Lock()
	defer p.landing.Unlock()
	isFirst := !p.landed
	p.landed = true
	if !isFirst && failure != nil {
		// The attempts have been answered, and may serve other requests by now.
		return
	}
	if isFirst && p.counted {
		p.client.batcher.landed(len(p.attempts))
	}
	batch, _ := answers.Get().(*messages.BatchReply)
	if failure == nil {
		failure = readReplies(answer.Data, len(p.attempts), batch)
	}
	if failure != nil {
		for _, a := range p.attempts {
			p.client.settle(a, p.sent, &messages.Reply{}, failure)
		}
		return
	}
	for i, a := range p.attempts {
		p.client.settle(a, p.sent, &batch.Replies[i], nil)
	}
	clear(batch.Replies)
	*batch = messages.BatchReply{Replies: batch.Replies[:0]}
	answers.Put(batch)
}

// readReplies reads the answer to so many requests.
func readReplies(answer []byte, count int, into *messages.BatchReply) error {
	if count == 1 {
		into.Replies = append(into.Replies, messages.Reply{})
		err := notParleys(messages.DecodeReply(answer, &into.Replies[0]))
		return cmp.Or(err, checkNewEnough(into.Replies[0].Error))
	}
	err := notParleys(messages.DecodeReply(answer, into))
	err = cmp.Or(err, checkNewEnough(into.Error))
	switch {
	case err != nil:
		return err
	case into.Error != nil:
		// One request may be at fault, and busy sends each again alone.
		refusal := messages.Busy.Errorf("the batch was refused: %s", into.Error.Message)
		if into.Error.Code == messages.Internal {
			return inDoubtError{refusal}
		}
		return refusal
	case len(into.Replies) != count:
		return fmt.Errorf("%w: %d requests got %d replies", ErrOutcomeUnknown, count, len(into.Replies))
	}
	return nil
}

// checkNewEnough knows an older broker by its taking the mark of the binary encoding for bad JSON.
func checkNewEnough(refusal *messages.Error) error {
	if refusal != nil && strings.HasPrefix(refusal.Message, "not valid JSON at byte 0:") {
		return ErrOldBroker
	}
	return nil
}

func readReply[T any](answer []byte, into *T) error { return notParleys(messages.Decode(answer, into)) }

func notParleys(decoding error) error {
	if decoding != nil {
		return fmt.Errorf("%w: the reply is not Parley's: %w", ErrOutcomeUnknown, decoding)
	}
	return nil
}

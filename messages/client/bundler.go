package client

import (
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/bundle"
)

// bundler sends the calls and waiting receives of one moment as one NATS message for each subject. They
// cannot share a batch, whose one reply would wait for them all.
type bundler struct {
	mutex   sync.Mutex
	queue   []letter
	sending bool

	// builder belongs to the one goroutine that is sending.
	builder bundle.Builder
}

// sendSoon is send on another goroutine, since a stalled socket would hold the caller past its context.
func (l *link) sendSoon(request letter) {
	b := &l.bundler
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.queue = append(b.queue, request)
	if !b.sending {
		b.sending = true
		go l.sendQueued()
	}
}

// take returns nil, and ends the sending, when nothing is queued.
func (b *bundler) take() []letter {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	taken := b.queue
	b.queue = nil
	b.sending = taken != nil
	return taken
}

func (l *link) sendQueued() {
	for {
		// The callers that one answer has woken are about to send too.
		runtime.Gosched()
		queued := l.bundler.take()
		if queued == nil {
			return
		}
		bySubject := map[string][]letter{}
		for _, request := range queued {
			bySubject[request.message.Subject] = append(bySubject[request.message.Subject], request)
		}
		for _, letters := range bySubject {
			l.sendTogether(letters)
		}
	}
}

// sendTogether takes letters with one subject.
func (l *link) sendTogether(letters []letter) {
	first, registered := l.open(letters...)
	if !registered {
		return
	}
	limits := messages.Limits{PayloadBytes: int(l.conn.MaxPayload())}
	builder := &l.bundler.builder
	for len(letters) > 0 {
		for i := 0; i < len(letters) && len(letters) > 1 && !l.speaksJSON; i++ {
			message := letters[i].message
			item := bundle.Item{Reply: l.replySubject(first + uint64(i)), Header: l.headerOf(message), Data: message.Data}
			if !builder.Add(item, limits) {
				break
			}
		}
		count := max(1, builder.Len())
		message := builder.Take(letters[0].message.Subject)
		if count == 1 {
			message = letters[0].message
		}
		l.publish(message, first, count)
		first += uint64(count)
		letters = letters[count:]
	}
}

// The reply subject of a bundle names the first of its flights, and their number. An answer to it, such
// as NATS's that nobody listens, is one to each.
const flightsSeparator = "+"

func (l *link) replySubject(flight uint64) string { return l.inbox + strconv.FormatUint(flight, 36) }

// flightsOf returns those that a reply subject stands for.
func (l *link) flightsOf(subject string) (first uint64, count int) {
	number, more, isBundle := strings.Cut(strings.TrimPrefix(subject, l.inbox), flightsSeparator)
	// No flight has the number 0.
	first, _ = strconv.ParseUint(number, 36, 64)
	if !isBundle {
		return first, 1
	}
	count, _ = strconv.Atoi(more)
	return first, min(count, bundle.MaxItems)
}

// arriveBundled gives up on a bundle that cannot be read, whose requests then count as unanswered.
func (l *link) arriveBundled(answers *nats.Msg) {
	items, _ := bundle.Read(answers.Data)
	for _, item := range items {
		l.arriveAlone(&nats.Msg{Subject: item.Reply, Header: item.Header, Data: item.Data})
	}
}

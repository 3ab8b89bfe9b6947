package relay

import (
	"crypto/rand"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages"
)

const (
	// largestWindow is the most messages that are on their way to a stream at once.
	largestWindow = 2048
	// largestAtomicBatch is what a server takes by default.
	largestAtomicBatch = 1000
	// slowWindow is how long a window may take before the next is made smaller. Other publishers,
	// and a broker that stops, wait for it.
	slowWindow = 250 * time.Millisecond
)

// binding is how a stream is kept from storing a message of a window without all those before it.
//
// Expected sequences would not do: if another publisher takes the place of one message, the next
// finds the very sequence that it expects.
type binding int

const (
	// unbound messages go one at a time.
	unbound binding = iota
	// chained messages each expect the id of the one before to be the last that the stream has stored.
	chained
	// atomic messages are one batch, which is stored whole or not at all.
	atomic
)

func (t *target) binding() binding {
	config := &t.info.Config
	switch {
	case config.NoAck:
		return unbound
	case t.removesOnAck():
		// All whose answers are lost would come again, since a server that restarts forgets the ids of
		// messages that were taken.
		return unbound
	case config.RePublish != nil:
		// The copies would keep the headers, for which a stream that takes them would drop them.
		return unbound
	case !t.isReplicated():
		return chained
	case config.AllowAtomicPublish:
		return atomic
	}
	// Replicas judge a chain only after the leader has noted each id. A message that they refuse
	// would then pass for a duplicate, though it was never stored.
	return unbound
}

// window is messages that are sent to one stream without a wait between them.
type window struct {
	messages []*content.Loaded
	binding  binding
	// answerLastOnly tells that only the last message asks for an answer.
	answerLastOnly bool
	// batch is the id of an atomic one.
	batch string
}

// windowOf returns as many of the first messages as may go to the stream together.
func (t *target) windowOf(waiting []*content.Loaded) window {
	w := window{binding: t.binding()}
	most := min(len(waiting), t.pace.size)
	switch w.binding {
	case unbound:
		most = 1
	case atomic:
		most = min(most, largestAtomicBatch)
	case chained:
	}
	count := 1
	for count < most && (waiting[count].Subject == waiting[count-1].Subject || t.takes(waiting[count].Subject)) {
		count++
	}
	w.messages = waiting[:count]
	switch {
	case count == 1:
		w.binding = unbound
	case w.binding == atomic:
		w.batch = rand.Text()
		w.answerLastOnly = true
	default:
		// Answers cost as much as the rest of a publish. Without them, a chain that breaks must be looked
		// for in the stream, or be known by its ids if the stream has dropped it.
		w.answerLastOnly = t.pace.isCalm() && t.info.Config.Duplicates >= time.Minute
	}
	return w
}

// fill sets outgoing to the message at an index. If there is a message before that, outgoing must still hold it.
func (w *window) fill(outgoing *nats.Msg, index int, broker string) {
	message := w.messages[index]
	header := outgoing.Header
	previousID := header[messages.HeaderID]
	clear(header)
	for name, value := range message.Headers {
		header.Set(name, value)
	}
	header[messages.HeaderID] = []string{idOf(message).format(broker)}
	outgoing.Subject = message.Subject
	outgoing.Data = message.Body

	switch {
	case w.binding == chained && index > 0:
		header[jetstream.ExpectedLastMsgIDHeader] = previousID
	case w.binding == atomic:
		header.Set(server.JSBatchId, w.batch)
		header.Set(server.JSBatchSeq, strconv.Itoa(index+1))
		if index == len(w.messages)-1 {
			header.Set(server.JSBatchCommit, "1")
		}
	}
}

// answerCount returns how many messages, counted from the end, ask the stream for an answer.
func (w *window) answerCount() int {
	if w.answerLastOnly {
		return 1
	}
	return len(w.messages)
}

// pace chooses the size of windows. All that follows a refused message was sent in vain, so windows stay small where
// other publishers keep breaking in.
type pace struct {
	size     int
	brokenAt time.Time
}

func (p *pace) isCalm() bool { return time.Since(p.brokenAt) > time.Second }

// adjust sets the next size from the outcome of a window.
func (p *pace) adjust(sent, stored int, took time.Duration) {
	switch {
	case stored < sent:
		p.size = max(1, stored, sent/4)
		p.brokenAt = time.Now()
	case took > slowWindow:
		p.size = max(1, sent/2)
	case !p.isCalm():
		p.size = max(p.size, sent+sent/8+1)
	default:
		p.size = max(p.size, 4*sent)
	}
}

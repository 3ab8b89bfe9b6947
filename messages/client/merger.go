package client

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

const (
	// maxBatches are in flight at once: enough to keep the client, the broker and the disk all busy.
	maxBatches = 4
	// A batch takes at most a share of all the requests under way, once it has this many. In one
	// batch they would move as one, and leave each stage idle while they are in another.
	batchShare, leastCut = 3, 32
	// batchBytes is where a batch is cut, so that the broker can start on it while more is sent.
	batchBytes = 256 << 10
)

// merger sends the requests that are waiting at one moment as one NATS message. The number of
// messages, more than their size, sets the speed.
type merger struct {
	client *Client
	// joined belongs to sendAll, which alone sends batches. NATS copies what it publishes.
	joined []byte

	mutex sync.Mutex
	queue []*attempt
	// inFlight counts batches, and flying their requests.
	inFlight, flying int
	sending          bool
	// merging tells that the last message had company.
	merging bool
}

// submit never touches the connection, where a stalled socket would hold the caller past its context.
func (m *merger) submit(calls ...*call) []*attempt {
	attempts, now := make([]*attempt, len(calls)), time.Now()
	for i, c := range calls {
		attempts[i] = &attempt{call: c, sent: now, done: make(chan struct{})}
		if c.wait != 0 {
			go m.send(attempts[i:i+1], func() {})
		}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	// A request that has no company to wait for skips the queue.
	if len(attempts) == 1 && attempts[0].wait == 0 && m.inFlight == 0 && !m.sending && !m.merging {
		m.inFlight, m.flying = 1, 1
		go m.send(attempts, func() { m.landed(1) })
		return attempts
	}
	for _, a := range attempts {
		if a.wait == 0 {
			m.queue = append(m.queue, a)
		}
	}
	m.startSending()
	return attempts
}

// busy reports whether a request would have company.
func (m *merger) busy() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.merging && (m.inFlight > 0 || len(m.queue) > 0)
}

func (m *merger) startSending() {
	if !m.sending && len(m.queue) > 0 && m.inFlight < maxBatches {
		m.sending = true
		go m.sendAll()
	}
}

func (m *merger) sendAll() {
	for {
		// The callers that one reply has woken are about to send too.
		runtime.Gosched()
		batch := m.next()
		if batch == nil {
			return
		}
		m.send(batch, func() { m.landed(len(batch)) })
	}
}

func (m *merger) landed(count int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.inFlight, m.flying = m.inFlight-1, m.flying-count
	m.startSending()
}

// next returns nil when there is nothing to send, or no room to.
func (m *merger) next() []*attempt {
	limits := messages.Limits{PayloadBytes: int(m.client.link.conn.MaxPayload())}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for len(m.queue) > 0 && m.queue[0].over.Load() {
		m.queue = m.queue[1:]
	}
	if len(m.queue) == 0 || m.inFlight >= maxBatches {
		m.sending = false
		return nil
	}
	most := min(limits.BatchRequests(), max(leastCut, (len(m.queue)+m.flying)/batchShare))
	count, size, weight := 0, 0, 0
	for _, a := range m.queue {
		size, weight = size+len(a.data)+len(`{"rollback":},`), weight+a.weight
		full := count == most || weight > messages.MaxOps || size > min(batchBytes, limits.RequestBytes()/2)
		if count > 0 && (full || a.alone || m.queue[0].alone) {
			break
		}
		count++
	}
	batch := slices.Clone(m.queue[:count])
	clear(m.queue[:count])
	m.queue = m.queue[count:]
	m.merging = count > 1 || m.inFlight > 0
	m.inFlight, m.flying = m.inFlight+1, m.flying+count
	return batch
}

// send calls landed once, when the message has been answered or given up on.
func (m *merger) send(batch []*attempt, landed func()) {
	verb, data := batch[0].verb, batch[0].data
	if len(batch) > 1 {
		m.joined = join(m.joined[:0], batch)
		verb, data = messages.VerbBatch, m.joined
	}
	landed = sync.OnceFunc(landed)
	m.client.link.send(&nats.Msg{Subject: m.client.subject(verb), Data: data}, replyPatience+batch[0].wait, batch[0].wait != 0, func(answer *nats.Msg, failure error) {
		landed()
		var replies []messages.Reply
		if failure == nil {
			replies, failure = split(answer.Data, batch)
		}
		for i, a := range batch {
			if failure != nil {
				m.client.settle(a, nil, failure)
			} else {
				m.client.settle(a, &replies[i], nil)
			}
		}
	})
}

func join(data []byte, batch []*attempt) []byte {
	data = append(data, `{"requests":[`...)
	for _, a := range batch {
		data = append(append(append(data, `{"`...), a.verb...), `":`...)
		data = append(append(data, a.data...), `},`...)
	}
	return append(data[:len(data)-1], `]}`...)
}

// split returns the replies in the answer to these requests.
func split(answer []byte, sent []*attempt) ([]messages.Reply, error) {
	count, replies := len(sent), make([]messages.Reply, len(sent))
	for i, a := range sent {
		a.makeRoom(&replies[i])
	}
	if count == 1 {
		return replies, notParleys(messages.DecodeFrequent(answer, &replies[0]))
	}
	batch := messages.BatchReply{Replies: replies[:0]}
	switch err := notParleys(messages.DecodeFrequent(answer, &batch)); {
	case err != nil:
		return nil, err
	case batch.Error != nil:
		// One request may be at fault, and busy sends each again alone.
		refusal := messages.Busy.Errorf("the batch was refused: %s", batch.Error.Message)
		if batch.Error.Code == messages.Internal {
			return nil, inDoubtError{refusal}
		}
		return nil, refusal
	case len(batch.Replies) != count:
		return nil, fmt.Errorf("%w: %d requests got %d replies", ErrOutcomeUnknown, count, len(batch.Replies))
	}
	return batch.Replies, nil
}

func readReply[T any](answer []byte, into *T) error { return notParleys(messages.Decode(answer, into)) }

func notParleys(decoding error) error {
	if decoding != nil {
		return fmt.Errorf("%w: the reply is not Parley's: %w", ErrOutcomeUnknown, decoding)
	}
	return nil
}

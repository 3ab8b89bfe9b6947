package client

import (
	"runtime"
	"slices"
	"sync"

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

	mutex sync.Mutex
	queue []*attempt
	// inFlight counts batches, and flying their requests.
	inFlight, flying int
	sending          bool
	// merging tells that the last message had company.
	merging bool
}

// submit never touches the connection, where a stalled socket would hold the caller past its context.
func (m *merger) submit(attempts ...*attempt) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	// A request that has no company to wait for skips the queue.
	isLone := len(attempts) == 1 && m.inFlight == 0 && !m.sending && !m.merging
	for _, a := range attempts {
		switch {
		case a.wait != 0:
			go (&parcel{client: m.client, attempts: []*attempt{a}}).send()
		case isLone:
			go m.pack([]*attempt{a}).send()
		default:
			m.queue = append(m.queue, a)
		}
	}
	m.startSending()
}

// pack returns a parcel that counts as in flight.
func (m *merger) pack(attempts []*attempt) *parcel {
	m.inFlight++
	m.flying += len(attempts)
	return &parcel{client: m.client, attempts: attempts, counted: true}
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
		batch.send()
	}
}

func (m *merger) landed(count int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.inFlight--
	m.flying -= count
	m.startSending()
}

// next returns nil when there is nothing to send, or no room to.
func (m *merger) next() *parcel {
	limits := messages.Limits{PayloadBytes: int(m.client.link.conn.MaxPayload())}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	abandoned := 0
	for abandoned < len(m.queue) && m.queue[abandoned].over.Load() {
		abandoned++
	}
	m.queue = slices.Delete(m.queue, 0, abandoned)
	if len(m.queue) == 0 || m.inFlight >= maxBatches {
		m.sending = false
		return nil
	}
	most := min(limits.BatchRequests(), max(leastCut, (len(m.queue)+m.flying)/batchShare))
	count := 0
	size := 0
	weight := 0
	for _, a := range m.queue {
		size += len(a.data) + len(`{"rollback":},`)
		weight += a.weight
		full := count == most || weight > messages.MaxOps || size > min(batchBytes, limits.RequestBytes()/2)
		if count > 0 && (full || a.alone || m.queue[0].alone) {
			break
		}
		count++
	}
	batch := slices.Clone(m.queue[:count])
	if left := len(m.queue) - count; left <= batchShare*count {
		// Moving so few keeps the queue's room in use, where it would else have to grow again and again.
		m.queue = slices.Delete(m.queue, 0, count)
	} else {
		clear(m.queue[:count])
		m.queue = m.queue[count:]
	}
	m.merging = count > 1 || m.inFlight > 0
	return m.pack(batch)
}

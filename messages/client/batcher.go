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
	// A batch takes at most one in batchShare of the requests under way. In a single batch they would
	// move together, and leave each stage idle while they are in another.
	batchShare = 3
	// minBatchCut is the size below which a batch is not cut for that reason.
	minBatchCut = 32
	// batchBytes is where a batch is cut, so that the broker can start on it while more is sent.
	batchBytes = 256 << 10
)

// batcher sends the requests that are waiting at one moment as one NATS message. The number of
// messages, more than their size, sets the speed.
type batcher struct {
	client *Client

	mutex sync.Mutex
	queue []*attempt

	batchesInFlight, requestsInFlight int
	// sending tells that sendAll is running.
	sending bool
	// batching tells that the last message had several requests, or was sent with another in flight.
	batching bool
}

// submit never touches the connection, where a stalled socket would hold the caller past its context.
func (b *batcher) submit(attempts ...*attempt) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// With no other request under way, waiting for a batch would only cost time.
	skipsQueue := len(attempts) == 1 && b.batchesInFlight == 0 && !b.sending && !b.batching
	for _, a := range attempts {
		switch {
		case a.wait != 0:
			go (&parcel{client: b.client, attempts: []*attempt{a}}).send()
		case skipsQueue:
			go b.pack([]*attempt{a}).send()
		default:
			b.queue = append(b.queue, a)
		}
	}
	b.startSending()
}

// pack returns a parcel that counts as in flight.
func (b *batcher) pack(attempts []*attempt) *parcel {
	b.batchesInFlight++
	b.requestsInFlight += len(attempts)
	return &parcel{client: b.client, attempts: attempts, counted: true}
}

// busy reports whether a request would be likely to share a batch.
func (b *batcher) busy() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.batching && (b.batchesInFlight > 0 || len(b.queue) > 0)
}

func (b *batcher) startSending() {
	if !b.sending && len(b.queue) > 0 && b.batchesInFlight < maxBatches {
		b.sending = true
		go b.sendAll()
	}
}

func (b *batcher) sendAll() {
	for {
		// The callers that one reply has woken are about to send too.
		runtime.Gosched()
		batch := b.next()
		if batch == nil {
			return
		}
		batch.send()
	}
}

func (b *batcher) landed(count int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.batchesInFlight--
	b.requestsInFlight -= count
	b.startSending()
}

// next returns nil when there is nothing to send, or no room to.
func (b *batcher) next() *parcel {
	limits := messages.Limits{PayloadBytes: int(b.client.link.conn.MaxPayload())}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	abandoned := 0
	for abandoned < len(b.queue) && b.queue[abandoned].over.Load() {
		abandoned++
	}
	b.queue = slices.Delete(b.queue, 0, abandoned)
	if len(b.queue) == 0 || b.batchesInFlight >= maxBatches {
		b.sending = false
		return nil
	}
	most := min(limits.BatchRequests(), max(minBatchCut, (len(b.queue)+b.requestsInFlight)/batchShare))
	count := 0
	size := 0
	weight := 0
	for _, a := range b.queue {
		size += len(a.data) + len(`{"rollback":},`)
		weight += a.weight
		full := count == most || weight > messages.MaxOps || size > min(batchBytes, limits.RequestBytes()/2)
		if count > 0 && (full || a.unbatched || b.queue[0].unbatched) {
			break
		}
		count++
	}
	batch := slices.Clone(b.queue[:count])
	if left := len(b.queue) - count; left <= batchShare*count {
		// Moving so few keeps the queue's room in use, where it would else have to grow again and again.
		b.queue = slices.Delete(b.queue, 0, count)
	} else {
		clear(b.queue[:count])
		b.queue = b.queue[count:]
	}
	b.batching = count > 1 || b.batchesInFlight > 0
	return b.pack(batch)
}

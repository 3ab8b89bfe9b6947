package program

import (
	"sync"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// maxHeldBytes of bodies and states may be in turns at once, unless no process has more than one turn.
const maxHeldBytes = 128 << 20

// load keeps the worker from taking more turns than the processes can hold. The rest stay at the
// broker, unlocked, where another worker can have them.
type load struct {
	limit *worker.ReaderLimit
	// least is one turn for each process.
	least int

	mutex        sync.Mutex
	capacity     int
	turns, bytes int
}

func (l *load) setCapacity(turns int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.capacity = turns
	l.apply()
}

// add counts a turn in, with 1 as its sign, or out with -1.
func (l *load) add(sign int, delivery *messages.Delivery) {
	size := len(delivery.State)
	for i := range delivery.Messages {
		body := &delivery.Messages[i].Body
		size += len(body.JSON) + len(body.Binary)
		if body.Text != nil {
			size += len(*body.Text)
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.turns += sign
	l.bytes += sign * size
	if sign > 0 {
		l.apply()
	}
}

// apply goes by the average size of the turns that are held.
func (l *load) apply() {
	fitting := l.capacity
	if l.bytes > 0 {
		fitting = int(min(int64(l.capacity), maxHeldBytes*int64(l.turns)/int64(l.bytes)))
	}
	l.limit.Set(max(l.least, fitting))
}

package broker

import (
	"container/list"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/messages"
)

// anyGroup files the waiters that take whichever group is next. No group has this name.
const anyGroup = ""

// waiter is a receive that waits.
type waiter struct {
	caller  *Caller
	request *messages.Receive
	queue   *queue
	until   int64
	slot    heap.Slot
	places  []waitPlace
}

type waitPlace struct {
	list    *waitList
	element *list.Element
}

// waitList is the waiters for one group, longest waiting first.
type waitList struct {
	list.List
	group    string
	notified bool
}

type waiterOrder struct{ heap.Untied[waiter] }

func (waiterOrder) Slot(w *waiter) *heap.Slot { return &w.slot }
func (waiterOrder) Rank(w *waiter) int64      { return w.until }

// wait keeps a receive that has just found nothing.
func (b *Broker) wait(caller *Caller, request *messages.Receive) {
	q := b.queue(caller.Name)
	switch {
	case caller.ReplyTo == "":
	case q.readers >= messages.MaxWaiting:
		b.Refuse(caller, messages.Busy.Errorf("service %s has %d waiting receives, which is the limit",
			messages.Quote(q.name), messages.MaxWaiting))
	default:
		w := &waiter{caller: caller, request: request, queue: q, until: b.now + int64(request.Wait)}
		q.readers++
		b.waiters.Place(w, true)
		b.enlist(w)
	}
}

// awaited returns the groups whose change may end a wait.
func (b *Broker) awaited(w *waiter) []string {
	if w.request.Handle != "" {
		endpoint, _ := b.groups.FindHandle(w.queue.name, w.request.Handle)
		return []string{endpoint.Group.Name}
	}
	groups := []string{w.request.Group}
	if w.request.Tx != "" {
		grant, _ := b.locks.Find(w.caller.Name, w.request.Tx, b.now)
		for _, own := range grant.Grants {
			groups = append(groups, own.Group.Name)
		}
		slices.Sort(groups)
	}
	return slices.Compact(groups)
}

func (b *Broker) enlist(w *waiter) {
	for _, name := range b.awaited(w) {
		waiting := w.queue.waiters[name]
		if waiting == nil {
			waiting = &waitList{group: name}
			w.queue.waiters[name] = waiting
		}
		w.places = append(w.places, waitPlace{waiting, waiting.PushBack(w)})
	}
}

func (w *waiter) delist() {
	for _, place := range w.places {
		place.list.Remove(place.element)
		if place.list.Len() == 0 {
			delete(w.queue.waiters, place.list.group)
		}
	}
	w.places = nil
}

func (b *Broker) removeWaiter(w *waiter) {
	w.delist()
	w.queue.readers--
	b.waiters.Place(w, false)
}

// notify notes that the waiters for a group should look again once the current request is done.
func (b *Broker) notify(q *queue, name string) {
	if waiting := q.waiters[name]; waiting != nil && !waiting.notified {
		waiting.notified = true
		b.notified = append(b.notified, waiting)
	}
}

func (b *Broker) notifyAll(q *queue) {
	b.recheckActivation(q)
	// Backwards, so that those who wait for one group come before those who take any.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(q.waiters))) {
		b.notify(q, name)
	}
}

// wake hands the work that a request has made ready to whoever waits for it.
func (b *Broker) wake() {
	for more := true; more; {
		b.wakeWaiters()
		b.answerCalls()
		more = b.dispatchRoutes() || len(b.notified) > 0
	}
	b.announceActivations()
}

func (b *Broker) wakeWaiters() {
	// Answering one waiter may notify more.
	for next := 0; next < len(b.notified); {
		waiting := b.notified[next]
		next++
		waiting.notified = false
		for element := waiting.Front(); element != nil; {
			w, _ := element.Value.(*waiter)
			element = element.Next()
			// If the line has nothing for the first that takes any group, it has nothing for the rest.
			if !b.retryReceive(w, false) && waiting.group == anyGroup {
				break
			}
		}
	}
	clear(b.notified)
	b.notified = b.notified[:0]
}

// retryReceive answers a waiter if there is something to say, or if this is its last try.
func (b *Broker) retryReceive(w *waiter, last bool) (answered bool) {
	maxBytes := b.config.Limits.ReplyBytes() - messages.BatchReplyBytes
	caller := &activeCaller{Caller: w.caller, bytesLeft: maxBytes}
	tokens := Tokens{After: b.locks.LastGrant()}
	deliveries, refusal := b.receive(caller, w.request)
	if refusal == nil && len(deliveries) == 0 && !last {
		if w.request.Handle != "" && b.awaited(w)[0] != w.places[0].list.group {
			w.delist()
			b.enlist(w)
		}
		return false
	}
	b.removeWaiter(w)
	tokens.Last = b.locks.LastGrant()
	reply := &messages.Reply{Error: refusal, Deliveries: deliveries}
	out := Outgoing{To: w.caller, Payload: apiPayload[messages.Reply]{reply}, Refusal: refusal, Tokens: tokens}
	b.send(out, maxBytes-caller.bytesLeft)
	return true
}

// Resign tells every waiting receive to ask again, of the next leader.
func (b *Broker) Resign() {
	for w := b.waiters.First(); w != nil; w = b.waiters.First() {
		b.removeWaiter(w)
		b.Refuse(w.caller, messages.Busy.Errorf("the broker is stopping; receive again"))
	}
}

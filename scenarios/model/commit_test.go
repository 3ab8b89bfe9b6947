package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/messages"
)

type commit struct {
	*world
	service        string
	tx             *transaction
	ended, faulted map[string]bool
	// posts have been consumed, unless the commit goes on to end them with an error.
	posts    map[string]message
	consumed []message
}

func (w *world) commit(service string, request *messages.Commit) ([]messages.Result, messages.Code) {
	c := commit{
		world:   w,
		service: service,
		ended:   map[string]bool{},
		faulted: map[string]bool{},
		posts:   map[string]message{},
	}
	before := w.clone()
	if request.Tx != "" {
		c.tx = w.transaction(request.Tx)
		if c.tx == nil {
			return nil, messages.LockLost
		}
		c.consume(c.tx.shown[request.Tx], request.Consume)
	}
	var results []messages.Result
	for _, op := range request.Ops {
		result, refusal := c.operate(op)
		if refusal != "" {
			*w = before
			return nil, refusal
		}
		results = append(results, result)
	}
	for handle, m := range c.posts {
		delete(w.lanes, handle)
		w.discharge(m)
	}
	if c.tx != nil {
		w.unlock(c.tx, true)
	}
	w.tidy()
	return results, ""
}

func (c *commit) consume(shown []int, limit *int) {
	if limit != nil {
		shown = shown[:min(*limit, len(shown))]
	}
	for _, arrival := range shown {
		m := c.takeOne(arrival)
		c.consumed = append(c.consumed, m)
		if c.lanes[m.lane].oneWay {
			c.posts[m.lane] = m
		} else {
			c.discharge(m)
		}
	}
}

func (c *commit) operate(op messages.Op) (result messages.Result, refusal messages.Code) {
	switch {
	case op.Kind == messages.OpBegin:
		return c.begin(op)
	case op.Kind == messages.OpState:
		return c.state(op)
	case op.Kind == messages.OpPost && op.To == nowhere:
		return result, messages.UnknownService
	case op.Kind == messages.OpPost:
		m := content(op)
		if due := c.due(op.At, &op.Delay); due > c.now {
			m.delayedTo = due
		}
		return c.postToAll(c.service, place{op.To, op.ToGroup}, m), ""
	case op.Kind == messages.OpSend && op.Handles == nil:
		return c.send(op.Handle, content(op))
	case op.Kind == messages.OpSend:
		for _, handle := range op.Handles {
			sent, refusal := c.send(handle, content(op))
			if refusal != "" {
				return result, refusal
			}
			result.Sends = append(result.Sends, sent)
		}
		return result, ""
	case op.Kind == messages.OpEnd && c.ended[op.Handle]:
		return result, ""
	case op.Handle != "":
		return result, c.changeEndpoint(op)
	default:
		return result, c.changeGroup(op)
	}
}

func (w *world) after(span *messages.Duration) moment {
	if span == nil || *span == 0 {
		return 0
	}
	return w.now + time.Duration(*span)
}

// due returns when a timer or a post falls due, which is never before now, or 0 if no time is given.
func (w *world) due(at *time.Time, after *messages.Duration) moment {
	switch {
	case at != nil:
		return max(w.now, at.Sub(start))
	case after != nil:
		return max(w.now, w.now+time.Duration(*after))
	default:
		return 0
	}
}

func content(op messages.Op) message {
	return message{
		kind: op.Type, merchant: op.Headers[merchantHeader], bestEffort: op.BestEffort,
		trace: op.Headers[messages.HeaderTraceParent],
	}
}

func (w *world) endpoint(service, handle string) (lane, bool) {
	l := w.lanes[handle]
	return l, l.group.service == service
}

func (c *commit) group(name string) place {
	if name == "" {
		return c.tx.groups[0]
	}
	return place{c.service, name}
}

func (c *commit) locked(g place) bool { return c.holder(g) != nil && c.holder(g) != c.tx }

func (w *world) open(l lane) {
	l.priority = priorityOf(l.group.service, l.peer)
	if l.expiresAt != 0 {
		l.goneAt = l.expiresAt + time.Duration(messages.Linger)
	}
	w.lanes[l.handle] = l
}

func (c *commit) begin(op messages.Op) (messages.Result, messages.Code) {
	c.dialogs++
	l := lane{
		group: place{c.service, fmt.Sprint("~gi", c.dialogs)}, handle: fmt.Sprint("~i", c.dialogs), dialog: c.dialogs,
		peer: op.To, peerGroup: cmp.Or(op.ToGroup, fmt.Sprint("~gt", c.dialogs)), expiresAt: c.after(op.Lifetime),
	}
	related, known := c.endpoint(c.service, op.Related)
	switch {
	case op.Strict && op.To == nowhere:
		return messages.Result{}, messages.UnknownService
	case known:
		l.group = related.group
	case op.Related != "":
		return messages.Result{}, messages.UnknownHandle
	case op.Group != "" || c.tx != nil:
		l.group = c.group(op.Group)
	}
	c.open(l)
	return messages.Result{Dialog: fmt.Sprint("~d", l.dialog), Handle: l.handle, Group: l.group.name}, ""
}

// postToAll posts to a service, or to each subscriber of a topic.
func (w *world) postToAll(from string, to place, m message) messages.Result {
	var sends []messages.Result
	for _, service := range receivers(to.service) {
		w.post(from, place{service, to.name}, w.accept(m))
		sends = append(sends, messages.Result{Dialog: fmt.Sprint("~d", w.dialogs)})
	}
	if to.service != topic {
		return sends[0]
	}
	return messages.Result{Dialog: sends[0].Dialog, Sends: sends}
}

func (w *world) post(from string, to place, m message) {
	w.dialogs++
	to.name, m.lane = cmp.Or(to.name, fmt.Sprint("~gt", w.dialogs)), fmt.Sprint("~t", w.dialogs)
	w.open(lane{group: to, handle: m.lane, dialog: w.dialogs, peer: from, oneWay: true})
	w.add(m)
}

func (c *commit) send(handle string, m message) (messages.Result, messages.Code) {
	undelivered := messages.Result{Delivered: new(false)}
	l, known := c.endpoint(c.service, handle)
	closed := l.oneWay || l.peerEnded || l.failed
	switch {
	case !known:
		return undelivered, messages.UnknownHandle
	case closed && m.bestEffort:
		return undelivered, ""
	case closed && c.tx == nil && !c.faulted[handle]:
		return undelivered, messages.DialogClosed
	case l.oneWay:
		return undelivered, ""
	}
	m = c.accept(m)
	m.lane = l.peerHandle()
	m.seq = l.sent
	cause := messages.DeadUndelivered
	target := lane{
		group: place{l.peer, l.peerGroup}, handle: m.lane, dialog: l.dialog, peer: c.service,
		peerGroup: l.group.name, expiresAt: l.expiresAt, dialogTrace: m.trace,
	}
	if !closed && l.isInitiator() && l.sent == 0 {
		c.edit(handle, func(l *lane) { l.dialogTrace = m.trace })
	}
	switch _, exists := c.lanes[m.lane]; {
	case closed || exists:
	case l.peer == nowhere:
		c.fault(l, messages.ErrorNoSuchService, m.trace)
	case l.isInitiator() && l.sent == 0:
		c.open(target)
	default:
		c.fault(l, messages.ErrorPeerGone, m.trace)
		if m.bestEffort {
			cause = ""
		}
	}
	if !closed {
		c.edit(handle, func(l *lane) { l.sent++ })
	}
	if closed || c.lanes[handle].failed {
		c.faulted[handle] = c.faulted[handle] || !closed
		m.arrival = c.tick()
		if peer, exists := c.lanes[m.lane]; exists {
			target.group = peer.group
		}
		c.bury(m, target, cause)
		return undelivered, ""
	}
	c.add(m)
	return messages.Result{Seq: &m.seq}, ""
}

func (c *commit) changeEndpoint(op messages.Op) messages.Code {
	l, known := c.endpoint(c.service, op.Handle)
	switch {
	case !known:
		return messages.UnknownHandle
	case c.locked(l.group), op.Kind == messages.OpMove && c.locked(c.group(op.Group)):
		return messages.GroupLocked
	case op.Kind == messages.OpMove:
		c.edit(l.handle, func(l *lane) { l.group = c.group(op.Group) })
	case op.Kind == messages.OpEnd:
		c.end(l, op)
	case l.oneWay && !op.Cancel:
		return messages.DialogClosed
	default:
		c.setTimer(l, op)
	}
	return ""
}

func (c *commit) end(l lane, op messages.Op) {
	c.ended[l.handle] = true
	cause := messages.DeadUnread
	farewell := message{kind: messages.TypeEnd, seq: l.sent, trace: c.traceOf(op)}
	if op.Error != nil {
		farewell.kind = messages.TypeError
		farewell.code = op.Error.Code
	}
	switch consumed, isPost := c.posts[l.handle]; {
	case op.Discard:
		cause = ""
	case op.Error != nil && isPost:
		delete(c.posts, l.handle)
		c.bury(consumed, l, messages.DeadRejected)
	case op.Error != nil && l.oneWay:
		cause = messages.DeadRejected
	}
	c.close(l, cause)
	if !op.Cleanup {
		c.tell(l.peerHandle(), farewell)
	}
}

func (w *world) close(l lane, cause messages.DeadCause) {
	delete(w.lanes, l.key())
	for _, m := range w.take(func(m message) bool { return m.lane == l.key() }) {
		w.bury(m, l, cause)
	}
}

// tell gives an end or an error to an endpoint that exists and has had no error.
func (w *world) tell(handle string, m message) {
	if l, exists := w.lanes[handle]; exists && !l.failed {
		w.edit(handle, func(l *lane) { l.peerEnded, l.failed = true, m.kind == messages.TypeError })
		m.lane = handle
		m.trace = cmp.Or(m.trace, l.dialogTrace)
		w.add(m)
	}
}

func (w *world) fault(l lane, code int64, trace string) {
	for _, handle := range slices.Sorted(slices.Values([]string{l.handle, l.peerHandle()})) {
		w.tell(handle, message{kind: messages.TypeError, seq: -1, code: code, trace: trace})
	}
}

func (c *commit) changeGroup(op messages.Op) messages.Code {
	switch g := c.group(op.Group); {
	case c.locked(g):
		return messages.GroupLocked
	case op.Kind == messages.OpTimer:
		c.setTimer(lane{group: g, timer: op.Name, priority: 5}, op)
	case op.Kind != messages.OpSetState:
		return c.changeRecords(g, op)
	case op.IfVersion != nil && *op.IfVersion != c.states[g].version:
		return messages.Conflict
	case string(op.Value) == "null":
		delete(c.states, g)
	default:
		c.states[g] = state{string(op.Value), c.version, c.after(&op.TTL), c.states[g].records}
	}
	return ""
}

func (c *commit) setTimer(l lane, op messages.Op) {
	c.take(func(m message) bool { return m.lane == l.key() && m.kind == messages.TypeTimer })
	l.timerAt = c.due(op.At, op.After)
	l.timerTrace = c.traceOf(op)
	c.lanes[l.key()] = l
}

func (c *commit) state(op messages.Op) (messages.Result, messages.Code) {
	key := place{c.service, op.Key}
	value, present := c.keys[key]
	switch {
	case op.Command == messages.Increment:
		value = counter{value.count + 1, c.after(&op.TTL)}
		c.keys[key] = value
	case !present:
		return messages.Result{}, messages.StateFailed
	default:
		delete(c.keys, key)
	}
	result := &messages.StateResult{Success: true, Value: messages.JSON(strconv.Itoa(value.count))}
	return messages.Result{StateResult: result}, ""
}

package simulation

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

const (
	ordersPerDialog = 3
	workers         = 3
	year            = messages.Duration(365 * 24 * time.Hour)
	shopCatalog     = `{"services":{"shop":{},"ledger":{},"orders":{"max_attempts":1000,"retry_delay":"1ms"}},` +
		`"state":{"max_ttl":"never"}}`
)

// shop is customers who send numbered orders on dialogs, and workers who pass them on to a ledger.
// Each commit also moves a group's state and a shared key, so half of one shows as a difference.
type shop struct {
	customers []*customer
	// unconsumed is the messages of acknowledged sends, less those of acknowledged commits.
	unconsumed int
	lastID     uint64
}

// failingOp has its commit refused.
var failingOp = messages.Op{
	Kind: messages.OpState, StateCommand: messages.StateCommand{Command: messages.TryRemove, Key: "absent"},
}

type customer struct {
	name string
	busy bool
	// placed and handled count the orders in acknowledged commits.
	placed, handled int
}

func (w *world) openShop() {
	var catalog messages.Catalog
	err := json.Unmarshal([]byte(shopCatalog), &catalog)
	if w.company == withBilling {
		w.openBilling(&catalog)
	}
	text, encodeErr := json.Marshal(catalog)
	apply, refusal := broker.DecodeAdmin(messages.VerbApply, text)
	if err != nil || encodeErr != nil || refusal != nil {
		w.failf("the catalog: %v, %v, %v", err, encodeErr, refusal)
	}
	w.applyCatalog = apply
	w.customers = []*customer{{name: "0"}, {name: "1"}}
	for worker := range workers {
		w.receive(fmt.Sprint("worker ", worker))
	}
}

func (w *world) resumeCustomers() {
	for _, c := range w.customers {
		w.place(c)
	}
}

func (w *world) served() bool {
	for _, c := range w.customers {
		if c.busy {
			return false
		}
	}
	return w.unconsumed == 0
}

// identity draws either kind: an id of its own, or the next seq of the client's.
func (w *world) identity(client string) messages.Identity {
	w.lastID++
	return pick(w,
		messages.Identity{ID: client, Seq: w.lastID},
		messages.Identity{ID: fmt.Sprint("request ", w.lastID)})
}

// place sends orders for as long as the storm lasts.
func (w *world) place(c *customer) {
	c.busy = w.faultRate > 0
	if !c.busy {
		return
	}
	number, sends := c.placed, 1
	handle := fmt.Sprint(c.name, "/", number/ordersPerDialog)
	ops := []messages.Op{increment(c.name, 1)}
	if number%ordersPerDialog == 0 {
		begin := messages.Op{Kind: messages.OpBegin, Handle: handle, Group: c.name, To: "orders", ToGroup: c.name}
		ops = append(ops, begin)
	}
	send := messages.Op{Kind: messages.OpSend, Handle: handle, Body: messages.Body{JSON: integer(number)}}
	send.Headers = messages.Headers{merchantHeader: c.name}
	// Nothing reads these two. They give the clock something to do.
	timer := messages.Op{
		Kind: messages.OpTimer, Group: c.name, Name: "reminder", After: new(messages.Duration(time.Second)),
	}
	expiringKey := messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
		Command: messages.AddOrUpdate, Key: handle, Value: integer(number), TTL: messages.DefaultMinTTL,
	}}
	ops = append(ops, send, setState(c.name, number+1), pick(w, timer, expiringKey))
	if number%ordersPerDialog == ordersPerDialog-1 {
		ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: handle})
		sends = 2
	}
	commit := &messages.Commit{Identity: w.identity(c.name), Ops: ops}
	w.ask("shop", messages.Request{Commit: commit}, func(reply *messages.Reply) {
		if reply.Error != nil || string(reply.Results[0].Value) != strconv.Itoa(number+1) {
			w.failf("exactly once: order %d of customer %s is refused or miscounted: %v", number, c.name, reply.Error)
		}
		w.note("order placed")
		c.placed, w.unconsumed = number+1, w.unconsumed+sends
		w.place(c)
	})
}

func (w *world) receive(worker string) {
	receive := &messages.Receive{
		Max:     new(1 + w.random.IntN(4)),
		Wait:    messages.Duration(resendAfter / 2),
		LockFor: messages.Duration(time.Second + w.upTo(4*time.Second)),
	}
	w.ask("orders", messages.Request{Receive: receive}, func(reply *messages.Reply) {
		if reply.Error != nil {
			w.failf("a receive is refused: %v", reply.Error)
		}
		if len(reply.Deliveries) == 0 {
			w.receive(worker)
		} else {
			w.handle(worker, &reply.Deliveries[0])
		}
	})
}

func (w *world) handle(worker string, delivery *messages.Delivery) {
	ops, orders := w.passOn(delivery)
	send := func(request messages.Request, want messages.Code, then func()) {
		w.ask("orders", request, func(reply *messages.Reply) {
			switch got := codeOf(reply); got {
			case want:
				then()
			case messages.LockLost:
				w.note("lock lost")
				w.receive(worker)
			default:
				w.failf("%s got %q (%v); want %q", worker, got, reply.Error, want)
			}
		})
	}
	again := func() { w.handle(worker, delivery) }
	next := func() { w.receive(worker) }
	commit := &messages.Commit{Identity: w.identity(worker), Tx: delivery.Tx, Ops: ops}
	switch draw := w.random.IntN(10); {
	case draw > 3 || w.faultRate == 0:
		send(messages.Request{Commit: commit}, "", func() {
			index, _ := strconv.Atoi(delivery.Group)
			w.customers[index].handled += orders
			w.unconsumed -= len(delivery.Messages)
			next()
		})
	case draw == 0:
		send(messages.Request{Rollback: &messages.Rollback{Tx: delivery.Tx, Release: pick(w, true, false)}}, "", next)
	case draw == 1:
		renew := &messages.Renew{Tx: delivery.Tx, LockFor: messages.Duration(time.Second)}
		send(messages.Request{Renew: renew}, "", again)
	default:
		// Its last operation fails, so all before it must be undone. Without an id, a late copy is refused alike.
		commit.Identity = messages.Identity{}
		commit.Ops = append(commit.Ops, failingOp)
		send(messages.Request{Commit: commit}, messages.StateFailed, func() { w.note("commit undone"); again() })
	}
}

// passOn checks a delivery against its group's state, and returns the commit that handles it.
func (w *world) passOn(delivery *messages.Delivery) (ops []messages.Op, orders int) {
	first, _ := strconv.Atoi(string(delivery.State)) // null counts as 0.
	for _, message := range delivery.Messages {
		switch want := first + orders; {
		case message.Type == messages.TypeEnd && message.Seq == ordersPerDialog:
			ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: message.Handle})
		case string(message.JSON) == strconv.Itoa(want) && message.Seq == int64(want%ordersPerDialog):
			post := messages.Op{Kind: messages.OpPost, To: "ledger", ToGroup: delivery.Group, Body: message.Body}
			ops = append(ops, post)
			orders++
		default:
			w.failf("order: group %s expects order %d, but got %s %s with seq %d",
				delivery.Group, want, message.Type, message.JSON, message.Seq)
		}
	}
	return append(ops, setState(delivery.Group, first+orders), increment(delivery.Group, orders)), orders
}

func codeOf(reply *messages.Reply) messages.Code {
	if reply.Error == nil {
		return ""
	}
	return reply.Error.Code
}

func integer(n int) messages.JSON { return messages.JSON(strconv.Itoa(n)) }

func setState(group string, n int) messages.Op {
	return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{Value: integer(n)}}
}

func increment(key string, by int) messages.Op {
	command := messages.StateCommand{Command: messages.Increment, Key: key, Value: integer(by), TTL: year}
	return messages.Op{Kind: messages.OpState, StateCommand: command}
}

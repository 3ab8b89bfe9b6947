package load

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	ordersPerDialog = 7
	// window keeps a customer from running far ahead of the workers, so that both are busy at a kill.
	window = 16
	// A receive whose reply was lost holds its group for this long.
	lockFor = messages.Duration(time.Second)
	keyTTL  = messages.Duration(24 * time.Hour)
)

// Services are those that [Load.Orders] needs.
var Services = map[string]messages.Service{
	"shop":   {},
	"orders": {MaxAttempts: new(1000), RetryDelay: new(messages.Duration(time.Millisecond))},
	"ledger": {},
}

// customer has a conversation group in each service, and a key in two scopes, all under its name.
type customer struct {
	name      string
	unhandled chan struct{}

	mutex sync.Mutex
	history
}

type trade struct {
	*Load
	shop, orders *client.Client
	customers    map[string]*customer
}

// Orders starts customers who send numbered orders on dialogs, and workers who pass them on to a
// ledger. Each commit also moves a group's state and a shared key, so half of one shows as a difference.
func (l *Load) Orders(customers, workers int) {
	t := &trade{Load: l, customers: map[string]*customer{}}
	t.shop = client.New(l.connect(), "shop", l.Options...)
	t.orders = client.New(l.connect(), "orders", l.Options...)
	for i := range customers {
		c := &customer{name: fmt.Sprint("customer-", i), unhandled: make(chan struct{}, window)}
		t.customers[c.name] = c
	}
	for _, c := range t.customers {
		l.start(&l.producers, func(ctx context.Context) error { return t.place(ctx, c) })
	}
	for i := range workers {
		l.start(&l.workers, func(ctx context.Context) error { return t.work(ctx, 1+i%4) })
	}
	l.audits = append(l.audits, t.audit)
	l.trade = t
}

// place sends orders until the load is closing and the dialog is complete, and waits until the
// workers have consumed them all.
func (t *trade) place(ctx context.Context, c *customer) error {
	for number := 0; number%ordersPerDialog != 0 || !t.closing.Load(); number++ {
		sends := 1
		handle := fmt.Sprintf("%s/%d", c.name, number/ordersPerDialog)
		ops := []messages.Op{increment(c.name, 1, false)}
		if number%ordersPerDialog == 0 {
			begin := messages.Op{Kind: messages.OpBegin, Handle: handle, Group: c.name, To: "orders", ToGroup: c.name}
			ops = append(ops, begin)
		}
		send := messages.Op{Kind: messages.OpSend, Handle: handle, Body: messages.Body{JSON: integer(number)}}
		ops = append(ops, send, setState(c.name, number+1))
		if number%ordersPerDialog == ordersPerDialog-1 {
			ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: handle})
			sends++
		}
		if err := c.reserve(ctx, sends); err != nil {
			return err
		}
		reply, err := t.shop.Commit(ctx, messages.Commit{Ops: ops})
		if err != nil {
			return fmt.Errorf("%s: place order %d: %w", c.name, number, err)
		}
		if sum := reply.Results[0].Value; string(sum) != strconv.Itoa(number+1) {
			return fmt.Errorf("%s: the shop's key is %s after %d orders", c.name, sum, number+1)
		}
		c.mutex.Lock()
		c.placed++
		c.mutex.Unlock()
		t.acknowledged()
	}
	return c.reserve(ctx, window)
}

// reserve waits until the workers have left room for this many more messages.
func (c *customer) reserve(ctx context.Context, room int) error {
	for range room {
		select {
		case c.unhandled <- struct{}{}:
		case <-ctx.Done():
			return fmt.Errorf("%s: wait for the workers: %w", c.name, ctx.Err())
		}
	}
	return nil
}

// work handles deliveries until the context ends.
func (t *trade) work(ctx context.Context, most int) error {
	for {
		request := messages.Receive{Wait: messages.Duration(time.Second), Max: &most, LockFor: lockFor}
		deliveries, err := t.orders.Receive(ctx, request)
		if err != nil {
			return fmt.Errorf("receive: %w", err)
		}
		for _, delivery := range deliveries {
			// A kill ends every open transaction. Its messages come again.
			if err := t.handle(ctx, delivery); err != nil && !errors.Is(err, messages.LockLost) {
				return fmt.Errorf("%s: %w", delivery.Group, err)
			}
		}
	}
}

func (t *trade) handle(ctx context.Context, delivery messages.Delivery) error {
	handled, err := passOn(ctx, t.orders, delivery)
	if err != nil {
		return err
	}
	t.acknowledged()
	return t.customers[delivery.Group].record(handled, len(delivery.Messages))
}

// passOn commits a delivery's orders to the ledger, and returns their numbers.
func passOn(ctx context.Context, orders *client.Client, delivery messages.Delivery) (handled []int, err error) {
	var (
		next int
		ops  []messages.Op
	)
	if err := messages.Decode(delivery.State, &next); err != nil {
		return nil, err
	}
	for _, message := range delivery.Messages {
		if message.Type == messages.TypeEnd && message.Seq == ordersPerDialog {
			ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: message.Handle})
			continue
		}
		if string(message.JSON) != strconv.Itoa(next) || message.Seq != int64(next%ordersPerDialog) {
			return nil, fmt.Errorf("the group's state expects order %d, but got %s %s with seq %d",
				next, message.Type, message.JSON, message.Seq)
		}
		ops = append(ops, messages.Op{Kind: messages.OpPost, To: "ledger", ToGroup: delivery.Group, Body: message.Body})
		handled = append(handled, next)
		next++
	}
	ops = append(ops, setState(delivery.Group, next), increment(delivery.Group, len(handled), true))
	reply, err := orders.Commit(ctx, messages.Commit{Tx: delivery.Tx, Ops: ops})
	if err != nil {
		return nil, err
	}
	if sum := reply.Results[len(ops)-1].Value; string(sum) != strconv.Itoa(next) {
		return nil, fmt.Errorf("the global key is %s, but the group's state is %d", sum, next)
	}
	return handled, nil
}

func (c *customer) record(handled []int, consumed int) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.handled = append(c.handled, handled...)
	for range consumed {
		select {
		case <-c.unhandled:
		default:
			return errors.New("more messages were consumed than were sent")
		}
	}
	return nil
}

func integer(n int) messages.JSON { return messages.JSON(strconv.Itoa(n)) }

func setState(group string, n int) messages.Op {
	return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{Value: integer(n)}}
}

func increment(key string, by int, global bool) messages.Op {
	return messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
		Command: messages.Increment, Key: key, Value: integer(by), TTL: keyTTL, Global: global,
	}}
}

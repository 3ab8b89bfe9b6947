package capacity

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

// identify tells which item a message stands for.
type identify func(*messages.Delivery, *messages.Message) (item int, err error)

// consumer drains a backlog in batches of turns, each of which brings the next.
type consumer struct {
	*load
	deadline time.Time
	perTurn  int
	identify identify
	consumed atomic.Int64
}

// consume runs turns until all items have come or the time is up, and returns how many came.
func (l *load) consume(deadline time.Time, perTurn int, identify identify) (int, error) {
	c := &consumer{load: l, deadline: deadline, perTurn: perTurn, identify: identify}
	err := l.together(c.work)
	return int(c.consumed.Load()), err
}

func (c *consumer) goesOn() bool {
	return int(c.consumed.Load()) < c.items && time.Now().Before(c.deadline)
}

func (c *consumer) work() error {
	receive := messages.Receive{
		Max: &c.perTurn, LockFor: messages.MaxLock, Wait: messages.Duration(5 * time.Millisecond),
		Groups: max(1, min(groupsAtOnce, batchItems/c.perTurn)),
	}
	before := c.consumed.Load()
	for progress := time.Now(); c.goesOn(); {
		held, err := c.backlog.Receive(c.ctx, receive)
		// A caller that is left with few groups asks afresh.
		for err == nil && len(held) > 0 {
			held, err = c.turns(held, len(held) > receive.Groups/2)
		}
		if err != nil {
			return err
		}
		if now := c.consumed.Load(); now != before {
			before = now
			progress = time.Now()
		} else if time.Since(progress) > patience {
			return fmt.Errorf("only %d of %d messages have come", now, c.items)
		}
	}
	return nil
}

// turns commits the groups that are held, and returns the next.
func (c *consumer) turns(held []messages.Delivery, wantsMore bool) ([]messages.Delivery, error) {
	for i := range held {
		if err := c.markSeen(&held[i]); err != nil {
			return nil, err
		}
	}
	var next *messages.Receive
	if wantsMore && c.goesOn() {
		next = &messages.Receive{Max: &c.perTurn, LockFor: messages.MaxLock}
	}
	replies, err := c.ask(0, len(held), func(i int) messages.Request {
		return messages.Request{Commit: &messages.Commit{Tx: held[i].Tx, Next: next}}
	})
	held = held[:0]
	for _, reply := range replies {
		held = append(held, reply.Deliveries...)
	}
	return held, err
}

func (c *consumer) markSeen(delivery *messages.Delivery) error {
	for i := range delivery.Messages {
		item, err := c.identify(delivery, &delivery.Messages[i])
		if err != nil {
			return err
		}
		bit := uint64(1) << (item % 64)
		if c.seen[item/64].Or(bit)&bit != 0 {
			return fmt.Errorf("item %d has come twice", item)
		}
	}
	c.consumed.Add(int64(len(delivery.Messages)))
	return nil
}

type handler func(*messages.Delivery) (messages.Commit, error)

// turnsOn locks a group for each number, takes its first message, and commits what handle returns.
func (l *load) turnsOn(first, end int, group func(number int) string, handle handler) error {
	replies, err := l.ask(first, end, func(number int) messages.Request {
		return messages.Request{Receive: &messages.Receive{Group: group(number), LockFor: messages.MaxLock}}
	})
	if err != nil {
		return err
	}
	commits := make([]messages.Commit, len(replies))
	for i, reply := range replies {
		if len(reply.Deliveries) == 0 {
			return fmt.Errorf("group %s has no message", group(first+i))
		}
		commits[i], err = handle(&reply.Deliveries[0])
		if err != nil {
			return err
		}
		commits[i].Tx = reply.Deliveries[0].Tx
	}
	_, err = l.ask(0, len(commits), func(i int) messages.Request { return messages.Request{Commit: &commits[i]} })
	return err
}

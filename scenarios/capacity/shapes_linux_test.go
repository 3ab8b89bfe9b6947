package capacity

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// shape is one kind of large state. Only add and holds are required.
type shape struct {
	name  string
	add   batch
	holds func(status *messages.Status, items int) bool
	// drain removes items, and visit uses some and leaves them. Both return how many they came to.
	drain, visit func(l *load, deadline time.Time) (int, error)
	// waits tells that nothing can be drained before the load is due.
	waits bool
	// questions returns commands that ask about the past.
	questions func(*backlog) [][]string
}

var (
	postsInGroups = posts("posts", func(items int) int { return min(100_000, items/10) })

	shapes = []shape{
		postsInGroups,
		{name: "keys", add: addKeys, holds: holdsKeys, drain: removeKeys, visit: readKeys, questions: showKey},
		posts("one-group", func(int) int { return 1 }),
		posts("group-each", func(items int) int { return items }),
		{
			name: "idle-groups", add: addStates, holds: holdsGroups,
			drain: clearStates, visit: wakeGroups, questions: showGroup,
		},
		{name: "timers", add: addTimers, holds: holdsGroups, drain: consumeTimers, waits: true, questions: showGroup},
		{name: "dead-letters", add: addDeadLetters, holds: holdsMessages, drain: redrive},
		{name: "ids", add: addIDs, holds: holdsIDs, visit: repeatIDs},
	}
)

func holdsKeys(status *messages.Status, items int) bool   { return status.Keys == items }
func holdsGroups(status *messages.Status, items int) bool { return service(status).Groups == items }

// holdsIDs allows for those that the clients add by themselves.
func holdsIDs(status *messages.Status, items int) bool { return status.RememberedIDs >= items }

func holdsMessages(status *messages.Status, items int) bool {
	return service(status).Depth+status.DeadLetters == items
}

func post(group string, body messages.Body) messages.Op {
	return messages.Op{Kind: messages.OpPost, To: backlogService, ToGroup: group, Body: body}
}

func setState(group string, value messages.JSON) messages.Op {
	return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{Value: value}}
}

// posts deals the items out to groups in turn, so that neighbours in a queue are far apart in time.
func posts(name string, groupsFor func(items int) int) shape {
	s := shape{name: name, holds: holdsMessages, questions: showAndTrace}
	s.add = func(l *load, first, end int) error {
		groups := groupsFor(l.items)
		return l.commit(first, end, func(item int) messages.Op {
			return post(groupName(item%groups), messageOf(item))
		})
	}
	if groupsFor(smallItems) == 1 {
		s.drain = func(l *load, deadline time.Time) (int, error) { return l.consume(deadline, batchItems, itemIn) }
		return s
	}
	s.drain = func(l *load, deadline time.Time) (int, error) { return l.consume(deadline, *perTurn, itemIn) }
	s.visit = func(l *load, deadline time.Time) (int, error) {
		groups := groupsFor(l.items)
		group := func(number int) string { return groupName(scatter(number, groups)) }
		return l.inBatches(groups, deadline, func(l *load, first, end int) error {
			return l.turnsOn(first, end, group, postAgain)
		})
	}
	return s
}

func postAgain(delivery *messages.Delivery) (messages.Commit, error) {
	message := &delivery.Messages[0]
	_, err := itemIn(delivery, message)
	return messages.Commit{Ops: []messages.Op{post(delivery.Group, message.Body)}}, err
}

func addKeys(l *load, first, end int) error { return l.setKeys(first, end, forever) }

func (l *load) setKeys(first, end int, ttl time.Duration) error {
	return l.commit(first, end, func(item int) messages.Op {
		return messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
			Command: messages.AddOrUpdate, Key: keyName(item), Value: valueOf(item), TTL: messages.Duration(ttl),
		}}
	})
}

func readKeys(l *load, deadline time.Time) (int, error) {
	return l.onKeys(deadline, messages.TryGetValue, func(number int) int { return scatter(number, l.items) })
}

func removeKeys(l *load, deadline time.Time) (int, error) {
	return l.onKeys(deadline, messages.TryRemove, func(number int) int { return number })
}

// onKeys gives each key a command that returns its value.
func (l *load) onKeys(deadline time.Time, command messages.Command, item func(number int) int) (int, error) {
	return l.inBatches(l.items, deadline, func(l *load, first, end int) error {
		replies, err := l.ask(first, end, func(number int) messages.Request {
			state := messages.StateCommand{Command: command, Key: keyName(item(number))}
			return messages.Request{State: &messages.State{StateCommand: state}}
		})
		for i := 0; err == nil && i < len(replies); i++ {
			err = checkValue(item(first+i), replies[i].Value)
		}
		return err
	})
}

func addStates(l *load, first, end int) error {
	return l.commit(first, end, func(item int) messages.Op { return setState(groupName(item), valueOf(item)) })
}

func clearStates(l *load, deadline time.Time) (int, error) {
	return l.inBatches(l.items, deadline, func(l *load, first, end int) error {
		return l.commit(first, end, func(item int) messages.Op {
			return setState(groupName(item), messages.JSON("null"))
		})
	})
}

// wakeGroups posts to idle groups, and runs a turn on each that reads and writes its state.
func wakeGroups(l *load, deadline time.Time) (int, error) {
	group := func(number int) string { return groupName(scatter(number, l.items)) }
	return l.inBatches(l.items, deadline, func(l *load, first, end int) error {
		err := l.commit(first, end, func(number int) messages.Op { return post(group(number), messageOf(number)) })
		if err != nil {
			return err
		}
		return l.turnsOn(first, end, group, func(delivery *messages.Delivery) (messages.Commit, error) {
			item, err := itemOfGroup(delivery, nil)
			commit := messages.Commit{Ops: []messages.Op{setState("", delivery.State)}}
			return commit, errors.Join(err, checkValue(item, delivery.State))
		})
	})
}

func itemOfGroup(delivery *messages.Delivery, _ *messages.Message) (int, error) {
	_, number, _ := strings.Cut(delivery.Group, "-")
	return strconv.Atoi(number)
}

// addTimers gives each group one timer. They all fall due together.
func addTimers(l *load, first, end int) error {
	after := messages.Duration(max(time.Millisecond, time.Until(l.due)))
	return l.commit(first, end, func(item int) messages.Op {
		return messages.Op{Kind: messages.OpTimer, Group: groupName(item), Name: "overdue", After: &after}
	})
}

func consumeTimers(l *load, deadline time.Time) (int, error) {
	return l.consume(deadline, 1, itemOfGroup)
}

const lettersPerDialog = 100

// addDeadLetters sends on dialogs whose other side then ends without reading.
func addDeadLetters(l *load, first, end int) error {
	var ops []messages.Op
	for item := first; item < end; item++ {
		if item%lettersPerDialog == 0 {
			group := groupName(item / lettersPerDialog)
			ops = append(ops, messages.Op{Kind: messages.OpBegin, To: backlogService, ToGroup: group})
		}
		ops = append(ops, messages.Op{Kind: messages.OpSend, Body: messageOf(item)})
		if item%lettersPerDialog == lettersPerDialog-1 {
			ops = append(ops, messages.Op{Kind: messages.OpEnd, Cleanup: true})
		}
	}
	if _, err := l.backlog.Commit(l.ctx, messages.Commit{Ops: ops}); err != nil {
		return err
	}
	return l.turnsOn(first/lettersPerDialog, end/lettersPerDialog, groupName, endUnread)
}

func endUnread(delivery *messages.Delivery) (messages.Commit, error) {
	end := messages.Op{Kind: messages.OpEnd, Handle: delivery.Messages[0].Handle}
	return messages.Commit{Consume: new(0), Ops: []messages.Op{end}}, nil
}

// redrive consumes the letters while they are being redriven.
func redrive(l *load, deadline time.Time) (int, error) {
	ctx, cancel := context.WithCancel(l.ctx)
	refused := make(chan error, 1)
	go func() {
		_, err := l.admin.Redrive(ctx, messages.DeadRedrive{DeadSelection: messages.DeadSelection{All: true}})
		if ctx.Err() != nil {
			err = nil // The drain has ended first.
		}
		refused <- err
	}()
	count, err := l.consume(deadline, lettersPerDialog, itemIn)
	cancel()
	return count, errors.Join(err, <-refused)
}

// commitWithID overwrites one group's state, so that only its id stays.
func commitWithID(item int) messages.Request {
	return messages.Request{Commit: &messages.Commit{
		Identity: messages.Identity{ID: keyName(item)},
		Ops:      []messages.Op{setState(groupName(0), valueOf(item))},
	}}
}

func addIDs(l *load, first, end int) error {
	_, err := l.ask(first, end, commitWithID)
	return err
}

// repeatIDs sends old commits again, which must be answered from their receipts.
func repeatIDs(l *load, deadline time.Time) (int, error) {
	status, err := l.admin.Status(l.ctx, messages.StatusQuery{})
	if err != nil {
		return 0, err
	}
	return l.inBatches(l.items, deadline, func(l *load, first, end int) error {
		replies, err := l.ask(first, end, func(number int) messages.Request {
			return commitWithID(scatter(number, l.items))
		})
		for i, reply := range replies {
			if reply.Position > status.Position {
				return fmt.Errorf("the id of item %d was forgotten", scatter(first+i, l.items))
			}
		}
		return err
	})
}

package capacity

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
)

const (
	bodyBytes = 256
	// callers each have one batch on its way.
	callers    = 4
	batchItems = 500
	// groupsAtOnce is how many groups one caller holds.
	groupsAtOnce = 200
	// slowestFill is in items a second. Timers and keys fall due when such a fill would end.
	slowestFill = 25_000
	forever     = 24 * time.Hour
)

// load adds, visits and removes numbered items. It checks that each comes back whole, and once.
type load struct {
	*site
	ctx   context.Context
	items int
	due   time.Time
	// seen has a bit for each item that has been drained.
	seen []atomic.Uint64
}

func (s *site) newLoad(items int) *load {
	return &load{
		site: s, ctx: s.b.Context(), items: items,
		due:  time.Now().Add(time.Duration(items) * time.Second / slowestFill),
		seen: make([]atomic.Uint64, items/64+1),
	}
}

func groupName(number int) string { return "customer-" + strconv.Itoa(number) }

func keyName(item int) string { return "order/" + strconv.Itoa(item) }

// bodyOf returns an item's number, followed by random bytes that it seeds.
func bodyOf(item int) (body [bodyBytes]byte) {
	var random rand.PCG
	random.Seed(uint64(item), 1)
	binary.LittleEndian.PutUint64(body[:], uint64(item))
	for at := 8; at < bodyBytes; at += 8 {
		binary.LittleEndian.PutUint64(body[at:], random.Uint64())
	}
	return body
}

func messageOf(item int) messages.Body {
	body := bodyOf(item)
	return messages.Body{Binary: body[:]}
}

// valueOf is bodyOf as a JSON string of the same length.
func valueOf(item int) messages.JSON {
	body := bodyOf(item)
	value := base64.StdEncoding.AppendEncode(make([]byte, 0, bodyBytes), body[:bodyBytes/4*3])
	value[0] = '"'
	value[bodyBytes-1] = '"'
	return value
}

func checkValue(item int, got messages.JSON) error {
	if !bytes.Equal(got, valueOf(item)) {
		return fmt.Errorf("item %d has the value %s", item, got)
	}
	return nil
}

// itemIn returns the number of the item whose body a message has.
func itemIn(_ *messages.Delivery, message *messages.Message) (int, error) {
	if len(message.Binary) == bodyBytes {
		item := int(binary.LittleEndian.Uint64(message.Binary))
		if bodyOf(item) == [bodyBytes]byte(message.Binary) {
			return item, nil
		}
	}
	return 0, fmt.Errorf("message %s has a damaged body: %x", message.ID, message.Binary)
}

// scatter permutes the numbers below count, since the factor is a prime above any count.
func scatter(number, count int) int { return int(uint64(number) * 2_654_435_761 % uint64(count)) }

// batch deals with the items from first up to, but without, end.
type batch func(l *load, first, end int) error

// addAll fills the broker.
func (l *load) addAll(add batch) {
	l.b.Helper()
	_, err := l.inBatches(l.items, time.Now().Add(forever), add)
	l.must(err)
}

// inBatches shares out the numbers below count among the callers, and returns how many they came to.
func (l *load) inBatches(count int, deadline time.Time, run batch) (int, error) {
	var next atomic.Int64
	err := l.together(func() error {
		for time.Now().Before(deadline) {
			first := int(next.Add(batchItems)) - batchItems
			if first >= count {
				break
			}
			if err := run(l, first, min(count, first+batchItems)); err != nil {
				return err
			}
		}
		return nil
	})
	return min(count, int(next.Load())), err
}

func (l *load) together(caller func() error) error {
	var all errgroup.Group
	for range callers {
		all.Go(caller)
	}
	return all.Wait()
}

// commit makes one commit with an operation for each item.
func (l *load) commit(first, end int, op func(item int) messages.Op) error {
	ops := make([]messages.Op, end-first)
	for i := range ops {
		ops[i] = op(first + i)
	}
	_, err := l.backlog.Commit(l.ctx, messages.Commit{Ops: ops})
	return err
}

// ask sends a request for each item, together. A refusal is an error.
func (l *load) ask(first, end int, request func(item int) messages.Request) ([]messages.Reply, error) {
	requests := make([]messages.Request, end-first)
	for i := range requests {
		requests[i] = request(first + i)
	}
	replies, err := l.backlog.Batch(l.ctx, requests)
	for _, reply := range replies {
		if reply.Error != nil {
			return nil, reply.Error
		}
	}
	return replies, err
}

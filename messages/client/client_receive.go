package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

const (
	// waitShare is how long a receive waits at one broker of several before it looks at the others again.
	// To wait at all would leave receives behind, since a broker cannot be told to forget one.
	waitShare = 50 * time.Millisecond
	// silentFor is how long a broker is passed over once it has been silent.
	silentFor = 10 * time.Second
)

// rotation gives each broker of a spread service its turn to be asked first.
type rotation struct {
	turns atomic.Uint64

	mutex       sync.Mutex
	silentSince map[string]time.Time
}

// next leaves out the brokers that were silent of late, unless all were.
func (r *rotation) next(brokers []string) []string {
	first := r.turns.Add(1)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var order []string
	for i := range uint64(len(brokers)) {
		broker := brokers[(first+i)%uint64(len(brokers))]
		if time.Since(r.silentSince[broker]) > silentFor {
			order = append(order, broker)
		}
	}
	if order == nil {
		return brokers
	}
	return order
}

func (r *rotation) noteSilence(broker string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.silentSince == nil {
		r.silentSince = map[string]time.Time{}
	}
	r.silentSince[broker] = time.Now()
}

// receiveAnywhere returns the deliveries of the first broker that has any.
func (c *Client) receiveAnywhere(
	ctx context.Context, p placement, receive messages.Receive,
) ([]messages.Delivery, error) {
	until := time.Now().Add(time.Duration(receive.Wait))
	for {
		var absence error
		answered := false
		order := c.rotation.next(p.brokers)
		for i, broker := range order {
			receive.Wait = 0
			if i == len(order)-1 {
				receive.Wait = messages.Duration(max(0, min(waitShare, time.Until(until))))
			}
			deliveries, err := c.receiveBriefly(ctx, p, broker, receive)
			switch {
			case isAway(ctx, err):
				absence = err
			case err != nil || len(deliveries) > 0:
				return deliveries, err
			default:
				answered = true
			}
		}
		switch {
		case answered && time.Now().After(until):
			return nil, nil
		case !answered && c.link.impatient:
			return nil, absence
		case !answered:
			pause(ctx, lastPause)
		}
	}
}

func (c *Client) receiveBriefly(
	ctx context.Context, p placement, broker string, receive messages.Receive,
) ([]messages.Delivery, error) {
	asking, cancel := briefly(ctx)
	defer cancel()
	got := c.sendTo(asking, broker, messages.Request{Receive: &receive})
	if got.err != nil && asking.Err() != nil && ctx.Err() == nil {
		c.rotation.noteSilence(broker)
	}
	c.link.learnFrom(got.err)
	p.markReply(broker, &got.reply)
	return got.reply.Deliveries, p.blame(broker, got.err)
}

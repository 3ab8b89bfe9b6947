package gateway

import (
	"context"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/inbound"
	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

const (
	// burstPosts and burstBytes are how far posts without a reply subject may run ahead of the broker
	// and still keep their place among all other requests.
	burstPosts, burstBytes = 4096, 16 << 20
	// stepPosts and stepBytes are how much leaves the spool between two waits for the disk. Another
	// request waits for two steps at most.
	stepPosts, stepBytes = 1024, 2 << 20
)

// backlog holds the posts that come faster than the broker stores them. They cannot be refused, as they have no
// reply subject, and the subscription cannot wait, as workers' commits share it.
//
// A service's posts and calls keep their order: while one is in the spool, later ones follow it.
type backlog struct {
	spool *spool.Spool
	// wakeup is signalled when something has been added.
	wakeup chan struct{}
	// added, submitted and stored count what has entered the spool, has gone on to the engine, and
	// is on disk.
	added, submitted, stored atomic.Int64
	// burst and burstSize measure the posts that went straight to the engine, and have not run.
	burst, burstSize atomic.Int64

	// Only the subscription's goroutine uses these. latest has, for each service, the value of added after its last
	// spooled message. Services whose names hash alike share a slot.
	latest [4096]int64
	seed   maphash.Seed
	head   []byte
}

func newBacklog(config spool.Config) *backlog {
	return &backlog{spool: spool.New(config), wakeup: make(chan struct{}, 1), seed: maphash.MakeSeed()}
}

// overrun reports whether more posts wait for the engine, or to be decoded, than a burst may have.
func (b *backlog) overrun(subscription *nats.Subscription) bool {
	pending, pendingSize, _ := subscription.Pending() // One that has closed has none.
	return int(b.burst.Load())+pending > burstPosts || int(b.burstSize.Load())+pendingSize > burstBytes
}

// countInBurst counts a task in the burst until it runs.
func (b *backlog) countInBurst(task *engine.Task) {
	run := task.Run
	size := int64(task.Bytes)
	b.burst.Add(1)
	b.burstSize.Add(size)
	task.Run = func(core *broker.Broker) {
		b.burst.Add(-1)
		b.burstSize.Add(-size)
		run(core)
	}
}

// admitToSpool takes a post or call that must wait in the spool, and reports whether this is one.
func (g *Gateway) admitToSpool(service string, caller *broker.Caller, message *nats.Msg) bool {
	b := g.backlog
	unanswered := caller.ReplyTo == ""
	latest := &b.latest[maphash.String(b.seed, service)%uint64(len(b.latest))]
	followsSpooled := *latest > b.submitted.Load()
	mustWait := followsSpooled || unanswered && b.overrun(message.Sub)
	if !mustWait {
		return false
	}
	b.head = appendHead(b.head[:0], message, caller.ReplyTo, caller.Arrived)
	switch err := b.spool.Add(b.head, message.Data); {
	case err == nil:
		*latest = b.added.Add(1)
		background.Signal(b.wakeup)
	case unanswered:
		g.losses.add(g.nameIfDeclared(service), lostToFullSpool, 1, err)
		g.unanswered.settle(1, 0)
	default:
		g.refuseNow(caller, tooBusy())
	}
	return true
}

// step is what has left the spool since the last wait for the disk.
type step struct {
	count, size int
	// inLine has a channel for each message that waits for checks, which is closed once the message is submitted.
	inLine []<-chan struct{}
}

// feed passes the spool to the engine until the context ends, or the engine does.
func (g *Gateway) feed(ctx context.Context) {
	b := g.backlog
	// One step is stored while the next is decoded.
	steps := make(chan step)
	stop := background.Spawn(ctx, func(context.Context) {
		for stepped := range steps {
			_ = g.await(context.Background(), stepped.inLine...) // It fails only if the engine has stopped.
			if g.engine.Do(context.Background(), func(*broker.Broker) {}) == nil {
				b.stored.Add(int64(stepped.count))
			}
		}
	})
	defer stop()
	defer close(steps)
	var current step
	endStep := func() {
		steps <- current
		current = step{}
	}
	for ctx.Err() == nil {
		records, lost, err := b.spool.Take()
		if err != nil {
			g.loseInSpool(lost, err)
			b.submitted.Add(int64(lost))
			current.count += lost
		}
		for _, record := range records {
			if !g.submitRecord(record, &current) {
				return
			}
			if current.count >= stepPosts || current.size >= stepBytes {
				endStep()
			}
		}
		switch {
		case len(records)+lost > 0:
		case current.count > 0:
			endStep()
		default:
			select {
			case <-b.wakeup:
			case <-ctx.Done():
			}
		}
	}
}

// submitRecord passes one record of the spool to the engine. It returns false if the engine has stopped.
func (g *Gateway) submitRecord(record []byte, current *step) bool {
	task := engine.Task{Bytes: len(record)}
	var waited *arrival
	var item *broker.Item
	failure := inbound.Guard(g.Logger, func() *messages.Error {
		waited = readArrival(record)
		area, service := g.split(waited.message.Subject)
		caller := newCaller(&waited.message, waited.message.Reply, verbIndex(area, service), waited.at)
		in, handle := g.readInbound(area, service, caller, &waited.message)
		if waited.brokenHeaders {
			in.Refusal = inbound.BrokenHeaders()
		}
		item = &in.Item
		task.Run = func(core *broker.Broker) { handle(core, in) }
		if caller.ReplyTo == "" {
			g.settleAfter(&task)
		}
		return nil
	})
	if failure != nil {
		g.loseInSpool(1, failure)
	} else if !g.submitSpooled(task, waited, item, current) {
		return false
	}
	g.backlog.submitted.Add(1)
	current.count++
	current.size += len(record)
	return true
}

// loseInSpool counts records that cannot be read as lost posts. Most likely they had no reply subject.
func (g *Gateway) loseInSpool(count int, cause error) {
	g.losses.add("", lostInSpool, count, cause)
	g.unanswered.settle(count, 0)
}

// CatchUp returns when all that is in the spool now has been stored, and all that waits for checks
// has gone on to the engine.
func (g *Gateway) CatchUp(ctx context.Context) error {
	const pollInterval = 2 * time.Millisecond
	for goal := g.backlog.added.Load(); g.backlog.stored.Load() < goal; {
		select {
		case <-time.After(pollInterval):
		case <-g.engine.Done():
			return engine.ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return g.awaitLine(ctx)
}

// Spooled returns how many posts and calls wait in the spool.
func (g *Gateway) Spooled() int64 { return max(0, g.backlog.added.Load()-g.backlog.stored.Load()) }

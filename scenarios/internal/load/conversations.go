package load

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

// Talker is a service, and the way to its broker.
type Talker struct {
	Service, Broker string
	Connect         func() *nats.Conn
}

// Conversations are dialogs of numbered messages, each of which the target echoes. Both sides keep a tally
// in the commit that consumes a message, so it shows any that is lost, repeated or out of order.
type Conversations struct {
	load      *Load
	initiator *client.Client
	target    string

	mutex sync.Mutex
	// lengths are those of the dialogs, whose groups are named by their indexes.
	lengths []int

	// echoes counts the turns at the initiator, and tells that both ways work.
	echoes atomic.Int64
}

// tally is the state of a group on either side.
type tally struct {
	Next   int
	Astray []int `json:",omitempty"`
	Ended  bool
}

const (
	numberedType client.Type[int] = "numbered"
	// farewell asks the target to end the dialog.
	farewell = "farewell"
)

// Converse begins short dialogs from one service to another until the load finishes.
func (l *Load) Converse(from, to Talker) *Conversations {
	const length, perCommit = 6, 2
	c := &Conversations{load: l, initiator: from.client(), target: to.Service}
	for _, side := range []Talker{from, to} {
		service := side.client()
		handler := c.newTallier(side.Service == to.Service)
		l.start(&l.workers, func(ctx context.Context) error {
			return handler.Serve(ctx, service, worker.MaxMessages(500))
		})
	}
	l.start(&l.producers, func(ctx context.Context) error {
		for !l.closing.Load() {
			if err := c.hold(ctx, length, perCommit, l.acknowledged); err != nil {
				return err
			}
		}
		return nil
	})
	readers := []*client.Reader{from.reader(), to.reader()}
	l.drains = append(l.drains, func() { c.awaitEnds(readers[0]) })
	l.audits = append(l.audits, func(*nats.Conn) {
		for _, reader := range readers {
			c.audit(reader)
		}
	})
	return c
}

func (t Talker) client() *client.Client {
	return client.New(t.Connect(), t.Service, client.WithBroker(t.Broker))
}

func (t Talker) reader() *client.Reader {
	return client.NewReader(t.Connect(), t.Service, client.WithBroker(t.Broker))
}

func (c *Conversations) newTallier(isTarget bool) *worker.Worker[tally] {
	w := worker.New[tally]()
	worker.On(w, numberedType, func(_ context.Context, t *worker.Turn[tally], number int) error {
		if number != t.State.Next || t.State.Ended {
			t.State.Astray = append(t.State.Astray, number)
		}
		t.State.Next = number + 1
		if isTarget {
			t.Reply(numberedType.New(number))
		} else {
			c.echoes.Add(1)
		}
		return nil
	})
	w.OnMessage(farewell, func(_ context.Context, t *worker.Turn[tally]) error {
		t.State.Ended = true
		t.Sender().End()
		return nil
	})
	w.OnEnd(func(_ context.Context, t *worker.Turn[tally]) error {
		t.State.Ended = true
		return nil
	})
	return w
}

// hold sends all of one dialog.
func (c *Conversations) hold(ctx context.Context, length, perCommit int, acknowledged func()) error {
	c.mutex.Lock()
	name := strconv.Itoa(len(c.lengths))
	c.lengths = append(c.lengths, length)
	c.mutex.Unlock()
	for first := 0; first < length; first += perCommit {
		_, err := c.initiator.Do(ctx, func(ops *client.Ops) {
			if first == 0 {
				ops.Begin(c.target, client.Handle(name), client.Group(name), client.ToGroup(name))
			}
			for number := first; number < min(length, first+perCommit); number++ {
				ops.On(name).Send(numberedType.New(number))
			}
			if first+perCommit >= length {
				ops.On(name).Send(client.Text(farewell, ""))
			}
		})
		if err != nil {
			return fmt.Errorf("send on the dialog %s: %w", name, err)
		}
		acknowledged()
	}
	return nil
}

// Flood sends at least so many more messages, on long dialogs and as fast as they are taken.
func (c *Conversations) Flood(count int) {
	const dialogs, senders, perCommit = 100, 4, 500
	c.load.tb.Helper()
	sending, ctx := errgroup.WithContext(c.load.ctx)
	sending.SetLimit(senders)
	for range dialogs {
		sending.Go(func() error { return c.hold(ctx, (count+dialogs-1)/dialogs, perCommit, func() {}) })
	}
	must(c.load.tb, sending.Wait())
}

// Sent returns how many numbered messages its dialogs have.
func (c *Conversations) Sent() (count int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, length := range c.lengths {
		count += length
	}
	return count
}

// AwaitEchoes returns once more messages have gone there and back.
func (c *Conversations) AwaitEchoes() {
	const enough = 10
	c.load.tb.Helper()
	before := c.echoes.Load()
	Eventually(c.load.tb, func(context.Context) error {
		must(c.load.tb, context.Cause(c.load.ctx))
		if came := c.echoes.Load() - before; came < enough {
			return fmt.Errorf("%d echoes have come from %s", came, c.target)
		}
		return nil
	})
}

// awaitEnds waits for as long as echoes keep coming.
func (c *Conversations) awaitEnds(initiator *client.Reader) {
	tb := c.load.tb
	tb.Helper()
	echoes := c.echoes.Load()
	lastEcho := time.Now()
	for i, tick := 0, time.Tick(50*time.Millisecond); i < len(c.lengths); {
		group, _, err := client.StatesOf[tally](initiator).Get(c.load.ctx, strconv.Itoa(i))
		must(tb, err)
		if now := c.echoes.Load(); now != echoes {
			echoes, lastEcho = now, time.Now()
		}
		switch {
		case group.State.Ended:
			i++
		case time.Since(lastEcho) > Patience:
			tb.Fatalf("the dialog %d with %s has stopped at %+v", i, c.target, group)
		default:
			<-tick
		}
	}
}

func (c *Conversations) audit(side *client.Reader) {
	tb := c.load.tb
	tb.Helper()
	groups := 0
	for group, err := range client.StatesOf[tally](side).List(patient(tb)) {
		must(tb, err)
		index, err := strconv.Atoi(group.Group)
		must(tb, err)
		if got := group.State; got.Next != c.lengths[index] || got.Astray != nil || !got.Ended {
			tb.Errorf("the dialog %d with %s has %d messages, but a side has %+v",
				index, c.target, c.lengths[index], group)
		}
		groups++
	}
	if groups != len(c.lengths) {
		tb.Errorf("of %d dialogs with %s, a side knows %d", len(c.lengths), c.target, groups)
	}
}

package bench

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const benchService = "bench"

func declareBenchService(ctx context.Context, conn *nats.Conn) error {
	catalog := messages.Catalog{Services: map[string]messages.Service{benchService: {}}}
	_, err := client.NewAdmin(conn).Apply(ctx, messages.Apply{Catalog: catalog})
	return err
}

func (c *benchCommand) beginDialogs(ctx context.Context, conn *nats.Conn) error {
	if err := declareBenchService(ctx, conn); err != nil {
		return err
	}
	service := client.New(conn, benchService)
	perCommit := max(1, min(1000, 1<<20/c.Size))
	for left := c.Dialogs; left > 0; left -= perCommit {
		if _, err := service.Do(ctx, func(ops *client.Ops) {
			for range min(left, perCommit) {
				ops.Begin(benchService).Send(client.Content{Body: messages.Body{JSON: randomBody(nil, c.Size)}})
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (c *benchCommand) workerTurns(ctx context.Context, conn *nats.Conn, m *meter) error {
	service := client.New(conn, benchService)
	if err := c.beginDialogs(ctx, conn); err != nil {
		return err
	}
	counting := worker.New[int]()
	counting.OnOther(func(_ context.Context, t *worker.Turn[int]) error {
		t.State++
		t.Reply(client.Content{Body: t.Message.Body})
		began := time.Now()
		t.After(func(_ uint64, err error) {
			if err == nil {
				m.finish(1, began)
			}
		})
		return nil
	})
	close(m.started)
	return counting.Serve(ctx, service, worker.MaxReaders(c.Callers))
}

func (c *benchCommand) turns(ctx context.Context, conn *nats.Conn, m *meter) error {
	service := client.New(conn, benchService)
	if err := c.beginDialogs(ctx, conn); err != nil {
		return err
	}
	next := &messages.Receive{}
	return m.each(ctx, func() func(context.Context) (int, error) {
		var held []messages.Delivery
		return func(ctx context.Context) (_ int, err error) {
			if len(held) == 0 {
				request := messages.Receive{Groups: c.Batch, Wait: messages.Duration(time.Second)}
				held, err = service.Receive(ctx, request)
				return 0, err
			}
			commits := make([]messages.Request, len(held))
			for i := range held {
				commits[i].Commit = &messages.Commit{Tx: held[i].Tx, Ops: bounce(&held[i]), Next: next, Quiet: true}
			}
			replies, err := service.Batch(ctx, commits)
			held = held[:0]
			for _, reply := range replies {
				if reply.Error != nil {
					return 0, reply.Error
				}
				held = append(held, reply.Deliveries...)
			}
			return len(replies), err
		}
	})
}

func bounce(delivery *messages.Delivery) []messages.Op {
	count, _ := strconv.Atoi(string(delivery.State)) // A new group's null counts as 0.
	ball := &delivery.Messages[0]
	state := strconv.AppendInt(nil, int64(count+1), 10)
	return []messages.Op{
		{Kind: messages.OpSetState, StateCommand: messages.StateCommand{Value: state}},
		{Kind: messages.OpSend, Handle: ball.Handle, Body: ball.Body},
	}
}

func (c *benchCommand) state(ctx context.Context, conn *nats.Conn, m *meter) error {
	const keys = 100_000
	process := client.New(conn, benchService)
	return m.each(ctx, func() func(context.Context) (int, error) {
		writes := make([]messages.Request, c.Batch)
		values := make([]messages.JSON, c.Batch)
		return func(ctx context.Context) (int, error) {
			for i := range writes {
				values[i] = randomBody(values[i], c.Size)
				writes[i].State = &messages.State{StateCommand: messages.StateCommand{
					Command: messages.AddOrUpdate, Key: strconv.Itoa(rand.N(keys)),
					Value: values[i], TTL: messages.Duration(time.Hour),
				}}
			}
			if len(writes) == 1 {
				_, err := process.State(ctx, writes[0].State.StateCommand)
				return 1, err
			}
			replies, err := process.Batch(ctx, writes)
			for _, reply := range replies {
				if reply.Error != nil {
					return 0, reply.Error
				}
			}
			return len(replies), err
		}
	})
}

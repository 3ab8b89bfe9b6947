package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func (c *benchCommand) workflows(ctx context.Context, conn *nats.Conn, m *meter) error {
	if err := declareBenchService(ctx, conn); err != nil {
		return err
	}
	function := durable.New(c.countSteps, durable.Config{})
	caller := client.New(conn, "caller")
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return function.Serve(ctx, client.New(conn, benchService), worker.MaxReaders(c.Callers)) })
	both.Go(func() error {
		return m.each(ctx, func() func(context.Context) (int, error) {
			return func(ctx context.Context) (int, error) { return 1, c.runOnce(ctx, caller) }
		})
	})
	return both.Wait()
}

// countSteps decodes its input, as a real function would, and returns how many steps it has taken.
func (c *benchCommand) countSteps(run *durable.Run, _ map[string]string) (total int, err error) {
	addOne := func(context.Context, *durable.Attempt) (int, error) { return total + 1, nil }
	for step := range c.Steps {
		total, err = durable.Step(run, "step-"+strconv.Itoa(step), addOne)
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (c *benchCommand) runOnce(ctx context.Context, caller *client.Client) error {
	const service = durable.Service[messages.JSON, int](benchService)
	name := strconv.FormatUint(rand.Uint64(), 36)
	total, err := service.Run(ctx, caller, name, randomBody(nil, c.Size))
	if err == nil && total != c.Steps {
		return fmt.Errorf("run %s took %d steps, not %d", name, total, c.Steps)
	}
	return err
}

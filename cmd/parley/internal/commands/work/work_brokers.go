package work

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// errIncomplete ends a drain, which would otherwise wait for an absent broker without end.
var errIncomplete = errors.New("the drain is incomplete")

// findBrokers returns those of the service. It fails at once if none is there to ask, where the worker would wait.
func (c *workCommand) findBrokers(ctx context.Context, g *cli.Globals, conn *nats.Conn) ([]string, error) {
	if !g.OneBroker {
		return cli.Within(ctx, g, conn, 0, client.New(conn, string(c.Service), g.ClientOptions()...).Brokers)
	}
	// A user who keeps to one broker needs no right to the probe.
	if err := cli.Probe(ctx, g, conn, string(c.Service)); err != nil && !errors.Is(err, messages.Forbidden) {
		return nil, err
	}
	return []string{g.Broker}, nil
}

// checkAnyBroker fails unless the worker has somewhere to start.
func (c *workCommand) checkAnyBroker(ctx context.Context, g *cli.Globals) error {
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = c.findBrokers(ctx, g, conn)
	return err
}

// checkAllBrokers fails if one of the service's is away.
func (c *workCommand) checkAllBrokers(ctx context.Context, g *cli.Globals) error {
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	brokers, err := c.findBrokers(ctx, g, conn)
	if err != nil || g.OneBroker {
		return err
	}
	return cli.FindAbsent(ctx, g, conn, string(c.Service), brokers)
}

// activity counts the turns that have begun, and those that have ended.
type activity struct{ begun, ended atomic.Int64 }

// watchDrain returns [errIncomplete] once no turn has run for --timeout and a broker is away, or nil when the context
// ends. So the other brokers are drained first, and a restart or a handover is ridden out.
func (c *workCommand) watchDrain(ctx context.Context, g *cli.Globals, turns *activity) error {
	idleSince := time.Now()
	var endedBefore int64
	for looks := time.Tick(cli.FollowPause); ; {
		select {
		case <-looks:
		case <-ctx.Done():
			return nil
		}
		if turns.begun.Load() > endedBefore {
			endedBefore = turns.ended.Load()
			idleSince = time.Now()
		}
		if time.Since(idleSince) < time.Duration(g.Timeout) {
			continue
		}
		if err := c.checkAllBrokers(ctx, g); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: %w", errIncomplete, err)
		}
		idleSince = time.Now()
	}
}

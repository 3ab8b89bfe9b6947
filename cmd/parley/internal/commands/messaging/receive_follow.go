package messaging

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// follow receives until it is interrupted, and outlasts a broker that has answered once.
func (c *receiveCommand) follow(ctx context.Context, g *cli.Globals) error {
	outage := cli.NewOutage(g)
	g.OutlastsOutages = true
	onDisconnect := nats.DisconnectErrHandler(func(*nats.Conn, error) { outage.Begin() })
	conn, err := g.Connect(nats.NoCallbacksAfterClientClose(), onDisconnect)
	if err != nil {
		return err
	}
	defer conn.Close()
	service := client.New(conn, string(c.Service), g.ClientOptions()...)
	defer service.Close()
	for first := true; ctx.Err() == nil; first = false {
		wait := messages.MaxWait
		if first || outage.IsUnderWay() {
			wait = 0 // Its answer shows at once that the broker is there.
		}
		waiting, stop := context.WithCancel(ctx)
		outage.CancelOnBegin(stop)
		delivery, err := c.next(waiting, g, service, wait)
		stop()
		if err == nil {
			outage.End()
		}
		if delivery != nil {
			err = c.take(ctx, g, service, delivery)
		} else if err == nil {
			if absence := c.findAbsent(ctx, g, service); cli.IsAway(absence) {
				g.Note("parley: %s", display.OneLine(absence))
			}
		}
		switch away := cli.IsAway(err); {
		case err == nil, errors.Is(err, interrupt.Err):
		case errors.Is(err, errNotConsumed) && (away || errors.Is(err, messages.LockLost)):
			g.Note("parley: %s", err)
		case delivery == nil && !first && away:
			outage.Begin()
			time.Sleep(cli.FollowPause)
		default:
			return err
		}
	}
	return nil
}

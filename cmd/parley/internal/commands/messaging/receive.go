package messaging

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var errNotConsumed = errors.New("the printed messages may come again")

type receiveCommand struct {
	Service   cli.CallerName     `arg:"" predictor:"service" help:"The service whose queue to read."`
	Wait      messages.Duration  `xor:"wait" placeholder:"DURATION" help:"Wait this long for a message, at most 1m."`
	Follow    bool               `short:"f" xor:"wait,keep" help:"Go on receiving until interrupted, also across restarts of the broker."`
	Keep      bool               `xor:"keep" help:"Leave the messages in the queue. It counts as no attempt."`
	Hold      *messages.Duration `xor:"keep" placeholder:"DURATION" help:"Leave the group locked this long, for commit or rollback."`
	Endpoints bool               `help:"Also list the endpoints of the group."`
	Max       int                `default:"1" help:"The most messages to take from the group; with 0, only its state."`
	Group     input.NonEmpty     `xor:"narrow" placeholder:"GROUP" predictor:"group" help:"Only from this group."`
	Handle    input.NonEmpty     `xor:"narrow" placeholder:"HANDLE" help:"Only from this dialog."`
}

func (*receiveCommand) Help() string {
	return `Takes messages from one group. They are consumed only after they have been printed; if printing fails,
they stay in the queue.

Example:

  parley receive orders --wait 10s
  parley receive audit --follow --max 100 --json >> audit.jsonl`
}

func (c *receiveCommand) Validate() error {
	switch {
	case c.Max < 0, c.Max == 0 && c.Follow:
		return errors.New("--max must be 0 or more, and with --follow 1 or more")
	case c.Wait > messages.MaxWait:
		return fmt.Errorf("--wait is at most %s; --follow waits without end", messages.MaxWait)
	case c.Hold != nil && *c.Hold > messages.MaxLock:
		return fmt.Errorf("--hold is at most %s", messages.MaxLock)
	}
	return nil
}

func (c *receiveCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.Follow {
		return c.follow(ctx, g)
	}
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	service := client.New(conn, string(c.Service), g.ClientOptions()...)
	defer service.Close() // It releases a group that comes after a signal.
	delivery, err := c.next(ctx, g, service, c.Wait)
	switch {
	case err != nil:
		return err
	case delivery == nil:
		if err := c.findAbsent(ctx, g, service); err != nil {
			return err
		}
		return showNoDelivery(g)
	default:
		return c.take(ctx, g, service, delivery)
	}
}

// next returns a delivery, or nil if none comes in time.
func (c *receiveCommand) next(
	ctx context.Context, g *cli.Globals, service *client.Client, wait messages.Duration,
) (*messages.Delivery, error) {
	request := messages.Receive{
		Wait:      wait,
		Max:       &c.Max,
		Group:     string(c.Group),
		Handle:    string(c.Handle),
		Endpoints: c.Endpoints,
	}
	if c.Hold != nil {
		request.LockFor = *c.Hold
	}
	deliveries, err := cli.Within(ctx, g, service.Conn(), wait, func(ctx context.Context) ([]messages.Delivery, error) {
		return service.Receive(ctx, request)
	})
	if len(deliveries) == 0 {
		return nil, err
	}
	return &deliveries[0], nil
}

// findAbsent is for a receive that found nothing, and may have passed over brokers of a spread service.
func (c *receiveCommand) findAbsent(ctx context.Context, g *cli.Globals, service *client.Client) error {
	if c.Group != "" || c.Handle != "" {
		return nil
	}
	// A user may have only the right to receive.
	brokers, _ := cli.Within(ctx, g, service.Conn(), 0, service.Brokers)
	if len(brokers) < 2 {
		return nil
	}
	if absence := cli.FindAbsent(ctx, g, service.Conn(), service.Name(), brokers); absence != nil {
		return fmt.Errorf("no messages came, but %w", absence)
	}
	return nil
}

// take prints a delivery, and only then consumes it.
func (c *receiveCommand) take(
	ctx context.Context, g *cli.Globals, service *client.Client, delivery *messages.Delivery,
) error {
	lines := display.Delivery(delivery)
	if c.Hold != nil {
		lines = describeHeld(g, c.Service, delivery)
	}
	reply := messages.Reply{Deliveries: []messages.Delivery{*delivery}}
	printErr := errors.Join(cli.Show(g, reply, lines...), g.SyncOutput())
	if c.Hold != nil && printErr == nil {
		return nil
	}
	// A signal must not come between printing a message and consuming it.
	ctx = context.WithoutCancel(ctx)
	_, err := cli.Within(ctx, g, service.Conn(), 0, func(ctx context.Context) (messages.Reply, error) {
		if c.Keep || printErr != nil {
			return messages.Reply{}, service.Rollback(ctx, messages.Rollback{Tx: delivery.Tx, Release: true})
		}
		return service.Commit(ctx, messages.Commit{Tx: delivery.Tx})
	})
	switch {
	case printErr != nil:
		return errors.Join(fmt.Errorf("%w; the messages stay in the queue", printErr), err)
	case err != nil:
		return fmt.Errorf("%w: %w", errNotConsumed, err)
	}
	return nil
}

func showNoDelivery(g *cli.Globals) error {
	if !g.JSON {
		g.Note("No messages.")
	}
	return cli.Show(g, messages.Reply{Deliveries: []messages.Delivery{}})
}

// describeHeld also tells how to end the delivery's transaction.
func describeHeld(g *cli.Globals, service cli.CallerName, delivery *messages.Delivery) []string {
	flags := shell.Flag("--as", string(service)) + " " + shell.Flag("--tx", delivery.Tx)
	return append(display.Delivery(delivery),
		display.Step("Consume", g.Suggest("commit", "", flags)),
		display.Step("Or put back", g.Suggest("rollback", "", flags)))
}

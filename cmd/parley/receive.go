package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var errNotConsumed = errors.New("the printed messages may come again")

type receiveCommand struct {
	Service   callerName         `arg:"" predictor:"service" help:"The service whose queue to read."`
	Wait      messages.Duration  `xor:"wait" placeholder:"DURATION" help:"Wait this long for a message, at most 1m."`
	Follow    bool               `short:"f" xor:"wait,keep" help:"Go on receiving until interrupted, also across restarts of the broker."`
	Keep      bool               `xor:"keep" help:"Leave the messages in the queue. It counts as no attempt."`
	Hold      *messages.Duration `xor:"keep" placeholder:"DURATION" help:"Leave the group locked this long, for commit or rollback."`
	Endpoints bool               `help:"Also list the endpoints of the group."`
	Max       int                `default:"1" help:"The most messages to take from the group; with 0, only its state."`
	Group     nonEmpty           `xor:"narrow" placeholder:"GROUP" predictor:"group" help:"Only from this group."`
	Handle    nonEmpty           `xor:"narrow" placeholder:"HANDLE" help:"Only from this dialog."`
}

func (*receiveCommand) Help() string {
	return `Takes messages from one group. They are consumed only after they have been printed; if printing fails, they stay in the queue.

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

func (c *receiveCommand) Run(ctx context.Context, g *globals) error {
	if c.Follow {
		return c.follow(ctx, g)
	}
	conn, err := g.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	service := client.New(conn, string(c.Service), g.clientOptions()...)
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
func (c *receiveCommand) next(ctx context.Context, g *globals, service *client.Client, wait messages.Duration) (*messages.Delivery, error) {
	request := messages.Receive{Wait: wait, Max: &c.Max, Group: string(c.Group), Handle: string(c.Handle), Endpoints: c.Endpoints}
	if c.Hold != nil {
		request.LockFor = *c.Hold
	}
	deliveries, err := within(ctx, g, service.Conn(), wait, func(ctx context.Context) ([]messages.Delivery, error) {
		return service.Receive(ctx, request)
	})
	if len(deliveries) == 0 {
		return nil, err
	}
	return &deliveries[0], nil
}

// findAbsent is for a receive that found nothing, and may have passed over brokers of a spread service.
func (c *receiveCommand) findAbsent(ctx context.Context, g *globals, service *client.Client) error {
	if c.Group != "" || c.Handle != "" {
		return nil
	}
	// A user may have the right to receive alone.
	brokers, _ := within(ctx, g, service.Conn(), 0, service.Brokers)
	if len(brokers) < 2 {
		return nil
	}
	absence := missingParts(askEach(g, brokers, func(at *globals) ([]string, error) {
		at.Fallback = nil
		probe := client.New(service.Conn(), service.Name(), at.clientOptions()...)
		defer probe.Close()
		return within(ctx, at, service.Conn(), 0, probe.Brokers)
	}))
	if absence != nil {
		return fmt.Errorf("no messages came, but %w", absence)
	}
	return nil
}

// take prints a delivery, and only then consumes it.
func (c *receiveCommand) take(ctx context.Context, g *globals, service *client.Client, delivery *messages.Delivery) error {
	lines := describeDelivery(delivery)
	if c.Hold != nil {
		lines = describeHeld(g, c.Service, delivery)
	}
	printErr := errors.Join(show(g, messages.Reply{Deliveries: []messages.Delivery{*delivery}}, lines...), syncOutput())
	if c.Hold != nil && printErr == nil {
		return nil
	}
	// A signal must not come between printing a message and consuming it.
	_, err := within(context.WithoutCancel(ctx), g, service.Conn(), 0, func(ctx context.Context) (messages.Reply, error) {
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

// syncOutput puts output that goes to a file on disk, since it is about to be the only copy.
func syncOutput() error {
	info, err := os.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return os.Stdout.Sync()
}

func showNoDelivery(g *globals) error {
	if !g.JSON {
		note("No messages.")
	}
	return show(g, messages.Reply{Deliveries: []messages.Delivery{}})
}

// describeHeld also tells how to end the delivery's transaction.
func describeHeld(g *globals, service callerName, delivery *messages.Delivery) []string {
	flags := option("--as", string(service)) + " " + option("--tx", delivery.Tx)
	return append(describeDelivery(delivery), step("Consume", g.suggest("commit", "", flags)), step("Or put back", g.suggest("rollback", "", flags)))
}

func describeDelivery(delivery *messages.Delivery) []string {
	var lines record
	if stateful := delivery.Version != 0 && len(delivery.State) > 0; stateful || len(delivery.Messages) == 0 {
		if lines.add("group", delivery.Group); stateful {
			lines.add("state", string(delivery.State))
		}
		lines = append(lines, "")
	}
	for _, message := range delivery.Messages {
		lines.add("type", message.Type)
		lines.add("from", message.From)
		lines.add("group", delivery.Group)
		if !message.OneWay {
			lines.add("handle", message.Handle)
		}
		lines.add("subject", message.Subject)
		lines.add("label", message.Label)
		lines.add("timer", message.Name)
		lines.add("id", message.ID)
		lines.add("sent", moment(message.SentAt))
		if message.Attempt > 1 {
			failure, _ := messages.SplitReason(message.LastFailure)
			lines.add("attempt", fmt.Sprintf("%d, after %q", message.Attempt, failure))
		}
		lines.addContent(message.Headers, message.Body)
		lines = append(lines, "")
	}
	lines = append(lines, tableOf(delivery.Endpoints, []string{"HANDLE", "DIALOG", "ROLE", "PEER", "STATUS", "LABEL"}, func(side *messages.Endpoint) []string {
		return []string{side.Handle, side.Dialog, string(side.Role), side.Peer, string(side.Status), side.Label}
	})...)
	if delivery.MoreEndpoints {
		lines = append(lines, "There are more; parley dialogs lists them all.")
	}
	return lines
}

package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type receiveCommand struct {
	Service callerName        `arg:"" help:"The service whose queue to read."`
	Wait    messages.Duration `xor:"wait" placeholder:"DURATION" help:"Wait this long for a message, at most 1m."`
	Follow  bool              `short:"f" xor:"wait,keep" help:"Go on receiving until interrupted."`
	Keep    bool              `xor:"keep" help:"Leave the messages in the queue. It counts as no attempt."`
	Max     int               `default:"1" help:"The most messages to take from the group."`
	Group   string            `xor:"narrow" placeholder:"GROUP" help:"Only from this group."`
	Handle  string            `xor:"narrow" placeholder:"HANDLE" help:"Only from this dialog."`
}

func (*receiveCommand) Help() string {
	return `Takes messages from one group. They are consumed only after they have been printed; if printing fails, they stay in the queue.

Example:

  parley receive orders --wait 10s
  parley receive audit --follow --max 100 --json >> audit.jsonl`
}

func (c *receiveCommand) Validate() error {
	switch {
	case c.Max < 1:
		return errors.New("--max must be 1 or more")
	case c.Wait > messages.MaxWait:
		return fmt.Errorf("--wait is at most %s; --follow waits without end", messages.MaxWait)
	}
	return nil
}

func (c *receiveCommand) Run(ctx context.Context, g *globals) error {
	// A closed pipe must fail the write, not end the process with the group locked.
	signal.Ignore(syscall.SIGPIPE)
	conn, err := g.connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	service := client.New(conn, string(c.Service), g.clientOptions()...)
	request := messages.Receive{Wait: c.Wait, Max: &c.Max, Group: c.Group, Handle: c.Handle}
	if c.Follow {
		request.Wait = messages.MaxWait
	}
	for {
		deliveries, err := within(ctx, g, conn, request.Wait, func(ctx context.Context) ([]messages.Delivery, error) {
			return service.Receive(ctx, request)
		})
		switch {
		case c.Follow && errors.Is(err, errInterrupted):
			return nil
		case err == nil && len(deliveries) > 0:
			// A signal must not come between printing a message and consuming it.
			err = c.take(context.WithoutCancel(ctx), g, conn, service, &deliveries[0])
		case err == nil && !c.Follow:
			err = showNoDelivery(g)
		}
		if err != nil || !c.Follow || ctx.Err() != nil {
			return err
		}
	}
}

// take prints a delivery, and only then consumes it.
func (c *receiveCommand) take(ctx context.Context, g *globals, conn *nats.Conn, service *client.Client, delivery *messages.Delivery) error {
	printErr := errors.Join(show(g, messages.Reply{Deliveries: []messages.Delivery{*delivery}}, describeDelivery(delivery)...), syncOutput())
	_, err := within(ctx, g, conn, 0, func(ctx context.Context) (messages.Reply, error) {
		if c.Keep || printErr != nil {
			return messages.Reply{}, service.Rollback(ctx, messages.Rollback{Tx: delivery.Tx, Release: true})
		}
		return service.Commit(ctx, messages.Commit{Tx: delivery.Tx})
	})
	switch {
	case printErr != nil:
		return errors.Join(fmt.Errorf("%w; the messages stay in the queue", printErr), err)
	case err != nil:
		return fmt.Errorf("the printed messages may come again: %w", err)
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
		fmt.Fprintln(os.Stderr, "No messages.")
	}
	return show(g, messages.Reply{Deliveries: []messages.Delivery{}})
}

func describeDelivery(delivery *messages.Delivery) []string {
	var lines []string
	for _, message := range delivery.Messages {
		field := func(name, value string) {
			if value != "" {
				lines = append(lines, fmt.Sprintf("%-12s %s", name+":", value))
			}
		}
		field("type", message.Type)
		field("from", message.From)
		field("group", delivery.Group)
		if delivery.Version != 0 {
			field("state", string(delivery.State))
		}
		if !message.OneWay {
			field("handle", message.Handle)
		}
		field("label", message.Label)
		field("timer", message.Name)
		field("sent", message.SentAt.Format(time.RFC3339))
		if message.Attempt > 1 {
			field("attempt", fmt.Sprintf("%d, after %q", message.Attempt, message.LastFailure))
		}
		for _, name := range slices.Sorted(maps.Keys(message.Headers)) {
			field("header", name+"="+message.Headers[name])
		}
		field("body", string(message.JSON))
		if message.Text != nil {
			field("body_text", fmt.Sprintf("%q", *message.Text))
		}
		field("body_base64", base64.StdEncoding.EncodeToString(message.Binary))
		lines = append(lines, "")
	}
	return lines
}

package messaging

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type callCommand struct {
	Service  string             `arg:"" predictor:"service" help:"The service to ask."`
	Message  input.MessageFlags `embed:""`
	Group    input.NonEmpty     `placeholder:"GROUP" predictor:"group" help:"The service's group that the call joins (default: a new one)."`
	Contract input.NonEmpty     `placeholder:"CONTRACT" predictor:"contract" help:"Default: the service's first."`
	Wait     messages.Duration  `default:"30s" help:"How long the service has to answer."`
	Raw      bool               `help:"Print the answer's bytes as they are."`
	Request  cli.IDFlag         `embed:""`
}

func (*callCommand) Help() string {
	return `Opens a dialog, and prints the body of the service's first answer. If the service ends the dialog first,
or the time runs out, the exit status is 1.

A call to a durable function starts the run that --group names, and prints its result. With --type await it only
waits for that result.

Example:

  parley call prices '{"sku":"a"}' --wait 5s
  parley call invoices - --raw < order.json > invoice.pdf
  parley call orders --group order-1042 --type await --wait 1h`
}

func (c *callCommand) Validate() error {
	if c.Wait <= 0 || c.Wait > messages.MaxDuration {
		return errors.New("--wait must be a duration above 0s")
	}
	return nil
}

// callAnswer is what call prints under --json.
type callAnswer struct {
	Type string `json:"type"`
	messages.Body
	Headers messages.Headers `json:"headers,omitempty"`
}

func (c *callCommand) Run(ctx context.Context, g *cli.Globals) error {
	message, err := c.Message.Fill(ctx, messages.Op{})
	if err != nil {
		return err
	}
	call := client.Call{
		To:       c.Service,
		Content:  client.Content{Type: message.Type, Body: message.Body, Headers: message.Headers},
		Contract: string(c.Contract),
		ToGroup:  string(c.Group),
		Timeout:  time.Duration(c.Wait),
		ID:       cmp.Or(string(c.Request.ID), rand.Text()),
	}
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := cli.Within(ctx, g, conn, c.Wait, func(ctx context.Context) (*messages.Message, error) {
		reply, err := client.New(conn, "cli", g.ClientOptions()...).Call(ctx, call)
		if errors.Is(err, messages.Timeout) && ctx.Err() == nil {
			err = c.timedOut(g)
		}
		return reply, err
	})
	if err != nil {
		return cli.ExplainFallback(g, cli.AdviseID(err, call.ID))
	}
	if c.Raw {
		_, err := g.Stdout.Write(reply.Binary)
		return err
	}
	return showAnswer(g, reply)
}

// timedOut replaces the broker's refusal, which names a header in place of the flag.
func (c *callCommand) timedOut(g *cli.Globals) error {
	next := g.Suggest("status", c.Service)
	if c.Group != "" {
		next = g.SuggestAbout("why", c.Service, string(c.Group))
	}
	const text = "service %s did not answer within --wait %s; it may have begun the work. See why: %s"
	return messages.Timeout.Errorf(text, messages.Quote(c.Service), c.Wait, next)
}

// showAnswer gives the body the form that it has, since a call's answer is only bytes.
func showAnswer(g *cli.Globals, reply *messages.Message) error {
	answer := callAnswer{Type: reply.Type, Headers: reply.Headers}
	switch content := reply.Binary; {
	case len(content) == 0:
		if !g.JSON {
			g.Note("The answer is of the type %s, and has no body.", messages.Quote(reply.Type))
		}
		return cli.Show(g, answer)
	case messages.CheckJSON(content) == nil:
		answer.JSON = content
		line, err := messages.Encode(answer.JSON)
		if err != nil {
			return fmt.Errorf("encode the answer: %w", err)
		}
		return cli.Show(g, answer, string(line))
	case utf8.Valid(content):
		answer.Text = new(string(content))
		return cli.Show(g, answer, strings.Split(strings.TrimSuffix(*answer.Text, "\n"), "\n")...)
	default:
		answer.Binary = content
		if !g.JSON {
			g.Note("The answer is not text, so it is in base64; --raw prints its bytes.")
		}
		return cli.Show(g, answer, base64.StdEncoding.EncodeToString(content))
	}
}

package messaging

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

type postCommand struct {
	Service  string             `arg:"" predictor:"receiver" help:"The service or topic that gets the message."`
	Message  input.MessageFlags `embed:""`
	As       cli.CallerName     `default:"cli" placeholder:"NAME" predictor:"service" help:"The sender's name (default: cli)."`
	Group    input.NonEmpty     `placeholder:"GROUP" predictor:"group" help:"The service's group that the message joins (default: a new one)."`
	Contract input.NonEmpty     `placeholder:"CONTRACT" predictor:"contract" help:"Default: the service's first."`
	Delay    messages.Duration  `xor:"when" placeholder:"DURATION" help:"Hold the message back this long."`
	At       *input.FixedTime   `xor:"when" placeholder:"TIME" help:"Hold the message back until this RFC 3339 time."`
	Bulk     lineFlags          `embed:""`
	Request  cli.IDFlag         `embed:""`
}

func (*postCommand) Help() string {
	return `With --lines, messages go in order, many to a commit. A run that is cut short goes on with --resume, and
loses or doubles nothing.

A post to a durable function starts the run that --group names. With --type cancel it cancels that run, and with a
type of your own it is a signal.

Example:

  parley post orders '{"sku":"a"}' --group customer-7
  parley post subs --group customer-7 --type renew --at 2030-03-01T09:00:00+01:00
  parley post orders - --id order-1042 < order.json
  parley post orders --group order-1042 --type cancel
  parley post orders --lines --group-pointer /customer < orders.jsonl`
}

func (c *postCommand) Validate() error {
	switch bulk := &c.Bulk; {
	case !bulk.Lines && bulk.GroupPointer+bulk.Resume != "":
		return errors.New("--group-pointer and --resume go only with --lines")
	case !bulk.Lines:
	case c.Message.Body != nil && *c.Message.Body != input.Stdin:
		return errors.New("--lines takes no body; it reads standard input, as in --lines < FILE")
	case bulk.GroupPointer != "" && c.Group != "":
		return errors.New("give only one of --group and --group-pointer")
	case bulk.GroupPointer != "" && !strings.HasPrefix(string(bulk.GroupPointer), "/"):
		return errors.New("--group-pointer must start with /, as in /customer/id")
	case bulk.Resume != "" && c.Request.ID != "":
		return errors.New("give only one of --id and --resume")
	case bulk.GroupPointer != "":
		return cli.Usage(messages.CheckPointer("--group-pointer", string(bulk.GroupPointer)))
	}
	return nil
}

func (c *postCommand) Run(ctx context.Context, g *cli.Globals) error {
	post := messages.Op{
		Kind:     messages.OpPost,
		To:       c.Service,
		ToGroup:  string(c.Group),
		Contract: string(c.Contract),
		Delay:    c.Delay,
		At:       (*time.Time)(c.At),
	}
	if c.Bulk.Lines {
		post.Type = string(c.Message.Type)
		post.Headers = c.Message.Header
		return cli.ExplainFallback(g, c.postLines(ctx, g, post))
	}
	post, err := c.Message.Fill(ctx, post)
	if err != nil {
		return err
	}
	reply, err := c.Request.Commit(ctx, g, c.As, post)
	if err != nil {
		return cli.ExplainFallback(g, err)
	}
	dialogs := nameDialogs(reply.Results[0])
	return cli.Show(g, reply, fmt.Sprintf("Posted to %s as %s at position %d.", c.Service, dialogs, reply.Position))
}

// nameDialogs gives that of a post or, for a topic, that of each subscriber.
func nameDialogs(posted messages.Result) string {
	if len(posted.Sends) < 2 {
		return "dialog " + posted.Dialog
	}
	var names []string
	for _, each := range posted.Sends {
		names = append(names, each.Dialog)
	}
	return "dialogs " + strings.Join(names, ", ")
}

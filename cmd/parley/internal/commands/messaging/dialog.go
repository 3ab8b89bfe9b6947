package messaging

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
)

type dialogCommand struct {
	Begin dialogBeginCommand `cmd:"" help:"Open a dialog and print its handle."`
	Send  dialogSendCommand  `cmd:"" help:"Send a message on a dialog."`
	Move  dialogMoveCommand  `cmd:"" help:"Move one side of a dialog to another group."`
	End   dialogEndCommand   `cmd:"" help:"End one side of a dialog."`
}

func (*dialogCommand) Help() string {
	return `Example:

  parley dialog begin orders --as shop --handle order-1
  parley dialog send order-1 '{"sku":"a"}' --as shop
  parley dialog end order-1 --as shop`
}

// sideFlags say on whose behalf a dialog command acts.
type sideFlags struct {
	As      cli.CallerName `required:"" placeholder:"SERVICE" predictor:"service" help:"The service whose side this is."`
	Request cli.IDFlag     `embed:""`
}

func (s sideFlags) commit(ctx context.Context, g *cli.Globals, ops ...messages.Op) (messages.Reply, error) {
	return s.Request.Commit(ctx, g, s.As, ops...)
}

type dialogBeginCommand struct {
	Service  string             `arg:"" predictor:"service" help:"The target service."`
	Side     sideFlags          `embed:""`
	Message  input.MessageFlags `embed:""`
	Contract input.NonEmpty     `placeholder:"CONTRACT" predictor:"contract" help:"Default: the target's first."`
	Handle   input.NonEmpty     `placeholder:"HANDLE" help:"This side's handle (default: a generated one)."`
	Label    string             `placeholder:"TEXT" help:"Comes back with every message that this side receives."`
	Lifetime *messages.Duration `placeholder:"DURATION" help:"Default: that of the service."`
	Group    input.NonEmpty     `xor:"group" placeholder:"GROUP" predictor:"own-group" help:"The group that this side joins (default: a new one)."`
	Related  input.NonEmpty     `xor:"group" placeholder:"HANDLE" help:"Join the group of this handle."`
	ToGroup  input.NonEmpty     `placeholder:"GROUP" predictor:"group" help:"The group that the target joins (default: a new one)."`
	Strict   bool               `default:"true" negatable:"" help:"Refuse at once a target that is missing or does not accept the contract (default)."`
}

func (*dialogBeginCommand) Help() string {
	return `With a body, --type or --header, it sends the first message in the same commit.

Example:

  handle=$(parley dialog begin orders '{"sku":"a"}' --as shop --lifetime 1h)`
}

func (c *dialogBeginCommand) Run(ctx context.Context, g *cli.Globals) error {
	ops := []messages.Op{{
		Kind:     messages.OpBegin,
		To:       c.Service,
		Contract: string(c.Contract),
		Handle:   string(c.Handle),
		Label:    c.Label,
		Lifetime: c.Lifetime,
		Group:    string(c.Group),
		Related:  string(c.Related),
		ToGroup:  string(c.ToGroup),
		Strict:   c.Strict,
	}}
	if c.Message.Given() {
		send, err := c.Message.Fill(ctx, messages.Op{Kind: messages.OpSend})
		if err != nil {
			return err
		}
		ops = append(ops, send)
	}
	reply, err := c.Side.commit(ctx, g, ops...)
	if err != nil {
		return err
	}
	return cli.Show(g, reply, reply.Results[0].Handle)
}

type dialogSendCommand struct {
	Handle     string             `arg:"" help:"This side's handle."`
	Side       sideFlags          `embed:""`
	Message    input.MessageFlags `embed:""`
	Also       []string           `sep:"none" placeholder:"HANDLE" help:"Send it on this dialog too, in the same commit; may be repeated."`
	BestEffort bool               `help:"If it crosses the end of the dialog, leave no dead letter, and exit with 0."`
}

func (*dialogSendCommand) Help() string {
	return `Example:

  parley dialog send '~t1' '{"total":12.50}' --as orders --type receipt
  parley dialog send order-1 '{"open":false}' --also order-2 --also order-3 --as shop
  parley dialog send '~t1' '{"percent":40}' --as orders --type progress --best-effort`
}

func (c *dialogSendCommand) Run(ctx context.Context, g *cli.Globals) error {
	handles := append([]string{c.Handle}, c.Also...)
	send := messages.Op{Kind: messages.OpSend, Handle: c.Handle, BestEffort: c.BestEffort}
	if len(c.Also) > 0 {
		send.Handle = ""
		send.Handles = handles
	}
	send, err := c.Message.Fill(ctx, send)
	if err != nil {
		return err
	}
	reply, err := c.Side.commit(ctx, g, send)
	if err != nil {
		return err
	}
	results := reply.Results
	if len(c.Also) > 0 {
		results = results[0].Sends
	}
	var lines []string
	for i, result := range results {
		switch {
		case result.Seq != nil:
			const text = "Sent message %d on %s at position %d."
			lines = append(lines, fmt.Sprintf(text, *result.Seq, handles[i], reply.Position))
		case c.BestEffort:
			const text = "The message on %s was not delivered, as the dialog is over."
			lines = append(lines, fmt.Sprintf(text, handles[i]))
		default:
			err = errors.Join(err, fmt.Errorf("the message on %s was not delivered; `%s` tells why",
				handles[i], g.Suggest("receive", string(c.Side.As), shell.Flag("--handle", handles[i]))))
		}
	}
	return errors.Join(cli.Show(g, reply, lines...), err)
}

type dialogMoveCommand struct {
	Handle string         `arg:"" help:"This side's handle."`
	Group  input.NonEmpty `arg:"" predictor:"own-group" help:"The group that it joins, made if absent."`
	Side   sideFlags      `embed:""`
}

func (*dialogMoveCommand) Help() string {
	return `Its waiting messages move with it.

Example:

  parley dialog move order-1 customer-7 --as shop`
}

func (c *dialogMoveCommand) Run(ctx context.Context, g *cli.Globals) error {
	reply, err := c.Side.commit(ctx, g, messages.Op{Kind: messages.OpMove, Handle: c.Handle, Group: string(c.Group)})
	if err != nil {
		return err
	}
	return cli.Show(g, reply, fmt.Sprintf("Moved %s to group %s at position %d.", c.Handle, c.Group, reply.Position))
}

type dialogEndCommand struct {
	Handle string            `arg:"" help:"This side's handle."`
	Side   sideFlags         `embed:""`
	Ending input.EndingFlags `embed:""`
}

func (*dialogEndCommand) Help() string {
	return `Each side must end, also after an error. To end many as an operator, use parley end.

Example:

  parley dialog end '~t1' --as orders --code 409 --error 'out of stock'`
}

func (c *dialogEndCommand) Run(ctx context.Context, g *cli.Globals) error {
	end := messages.Op{Kind: messages.OpEnd, Handle: c.Handle, Discard: c.Ending.Discard, Cleanup: c.Ending.Cleanup}
	end.Error = c.Ending.Fault()
	reply, err := c.Side.commit(ctx, g, end)
	if err != nil {
		return err
	}
	return cli.Show(g, reply, fmt.Sprintf("Ended %s at position %d.", c.Handle, reply.Position))
}

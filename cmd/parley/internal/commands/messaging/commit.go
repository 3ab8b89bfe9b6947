package messaging

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

type commitCommand struct {
	Ops     string         `arg:"" optional:"" default:"[]" help:"A JSON list of operations, or a whole commit; - reads standard input."`
	As      cli.CallerName `required:"" placeholder:"NAME" predictor:"service" help:"The service or other caller that commits."`
	Tx      input.NonEmpty `placeholder:"TOKEN" help:"Consume what receive --hold printed with this token."`
	Consume *int           `placeholder:"N" help:"Consume only the first N of those messages."`
	Request cli.IDFlag     `embed:""`
}

func (*commitCommand) Help() string {
	return `The operations are as on the wire, and all take effect or none. It prints the result of each.

Example:

  parley commit '[{"op":"begin","to":"orders"},{"op":"send","body":{"sku":"a"}}]' --as shop
  parley commit - --as orders --tx 1.7 < ops.json`
}

func (c *commitCommand) Run(ctx context.Context, g *cli.Globals) error {
	content, err := input.ReadArgument(ctx, c.Ops)
	if err != nil {
		return err
	}
	text, err := input.ToJSON(content)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(text, []byte("[")) {
		text = fmt.Appendf(nil, `{"ops":%s}`, text)
	}
	var commit messages.Commit
	if refusal := messages.DecodeRequest(text, &commit); refusal != nil {
		return refusal
	}
	commit.Tx = cmp.Or(string(c.Tx), commit.Tx)
	commit.Consume = cmp.Or(c.Consume, commit.Consume)
	reply, err := c.Request.Send(ctx, g, c.As, commit)
	if err != nil {
		return err
	}
	lines := []string{fmt.Sprintf("Committed at position %d.", reply.Position)}
	for i, result := range reply.Results {
		encoded, err := messages.Encode(result)
		if err != nil {
			return fmt.Errorf("encode the result: %w", err)
		}
		lines = append(lines, fmt.Sprintf("  %d %s: %s", i, commit.Ops[i].Kind, encoded))
	}
	for i := range reply.Deliveries {
		lines = append(lines, describeHeld(g, c.As, &reply.Deliveries[i])...)
	}
	return cli.Show(g, reply, lines...)
}

package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

type exportCommand struct {
	Of    input.GroupArguments `embed:""`
	Since stored.When          `placeholder:"WHEN" help:"Start at a position, a time, or a time ago such as -10m (default: the oldest kept)."`
	Until stored.When          `placeholder:"WHEN" help:"Stop there."`
	From  stored.Flag          `embed:""`
}

func (*exportCommand) Help() string {
	return `Prints a line of JSON for each of the group's turns, failed ones too: its time, state, messages, reads,
operations and outcome. Secret values are left out. parley rerun takes the result.

Example:

  parley export billing account-7 > case.jsonl`
}

func (c *exportCommand) Validate() error {
	if c.Of.Service == "" || c.Of.Group == "" {
		return errors.New("give a service and a group")
	}
	return nil
}

func (c *exportCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.From.TurnTo(ctx, g, c.Of.Service, &c.Of.Group); err != nil {
		return err
	}
	return c.From.WithHistory(ctx, g, func(ctx context.Context, history *replay.History, erase func()) error {
		found := false
		withoutOps := 0
		query := replay.ExportQuery{Service: c.Of.Service, Group: c.Of.Group, Since: c.Since.At, Until: c.Until.At}
		for turn, err := range history.Export(ctx, query) {
			if err != nil {
				return err
			}
			line, err := messages.EncodeSorted(turn)
			if err != nil {
				return fmt.Errorf("encode the turn at position %d: %w", turn.Position, err)
			}
			erase()
			if err := g.PrintLines(string(line)); err != nil {
				return err
			}
			found = true
			if turn.OpsKept == worker.NoOps {
				withoutOps++
			}
		}
		if withoutOps > 0 {
			const text = "The journal does not have the operations of %s, as an older Parley did not keep them. " +
				"A rerun shows what a handler does on those now, and cannot compare it."
			g.Note(text, display.Counted(withoutOps, "turn"))
		}
		if !found {
			const text = "this history has no turn of service %s in group %s; parley log shows what it has"
			return messages.NotFound.Errorf(text, messages.Quote(c.Of.Service), messages.Quote(c.Of.Group))
		}
		return nil
	})
}

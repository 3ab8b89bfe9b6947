package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/program"
	"github.com/parley/parley/messages"
)

type rerunCommand struct {
	Case        string            `arg:"" help:"A file from parley export; - reads standard input."`
	Handler     programFlags      `embed:""`
	TurnTimeout messages.Duration `placeholder:"DURATION" help:"Fail a turn that lasts longer (default: no limit)."`
}

func (*rerunCommand) Help() string {
	return `Gives each turn to the program as parley work would, with no broker. Each starts from the state that was
recorded, whatever the one before did. Lines with - are what was done, and lines with + what is done now. The exit
status is 1 if any turn differs. For a Go worker, use worker.ReadCase in a test instead.

Example:

  parley rerun case.jsonl -- python3 billing.py`
}

func (c *rerunCommand) Validate() error { return c.Handler.check() }

// rerunTurn is what rerun prints for a turn.
type rerunTurn struct {
	Position    uint64         `json:"position"`
	Was         worker.Outcome `json:"was"`
	Is          worker.Outcome `json:"is"`
	Differences []string       `json:"differences"`
}

func (c *rerunCommand) Run(ctx context.Context, g *cli.Globals) error {
	turns, err := c.read(ctx)
	if err != nil {
		return err
	}
	config := c.Handler.config(g, messages.Duration(time.Hour))
	config.MustBeUp = true
	handler, err := program.New(config)
	if err != nil {
		return err
	}
	defer handler.Close()
	advise := sync.OnceFunc(func() {
		if !g.JSON && config.URL == "" {
			g.Note("The program must be a handler for parley work. " +
				"For a Go worker, use worker.ReadCase in a test: see docs/go.md.")
		}
	})
	differing := 0
	for _, turn := range turns {
		slow := time.AfterFunc(program.SlowAnswer, advise)
		compared := c.rerun(ctx, turn, handler)
		// A Go worker reads no input: it waits for a broker, or ends for want of one.
		slow.Stop()
		if errors.Is(compared.Err, context.DeadlineExceeded) || errors.Is(compared.Err, program.ErrCannotStart) {
			advise()
		}
		if ctx.Err() != nil {
			return interrupt.Err
		} else if errors.Is(compared.Err, program.ErrCannotStart) {
			return compared.Err
		}
		result := rerunTurn{
			Position:    turn.Position,
			Was:         turn.Outcome,
			Is:          worker.Committed,
			Differences: compared.Differences,
		}
		if compared.Err != nil {
			result.Is = worker.Failed
		}
		verdict := string(result.Is) + " as before"
		if len(result.Differences) > 0 {
			verdict = "differs"
			differing++
		}
		if turn.OpsKept == worker.NoOps {
			verdict = "cannot be compared"
		}
		lines := []string{fmt.Sprintf("Position %d, %s: %s", turn.Position, turn.Delivery.Messages[0].Type, verdict)}
		for _, difference := range result.Differences {
			lines = append(lines, "  "+difference)
		}
		if err := cli.Show(g, result, lines...); err != nil {
			return err
		}
	}
	if differing > 0 {
		return fmt.Errorf("%d of %s went differently", differing, display.Counted(len(turns), "turn"))
	}
	return nil
}

func (c *rerunCommand) rerun(ctx context.Context, turn worker.PastTurn, handler worker.Handler) worker.Comparison {
	if c.TurnTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLimit(c.TurnTimeout))
		defer cancel()
	}
	return turn.Rerun(ctx, handler)
}

func (c *rerunCommand) read(ctx context.Context) ([]worker.PastTurn, error) {
	return interrupt.Read(ctx, func() ([]worker.PastTurn, error) {
		if c.Case == input.Stdin {
			return worker.DecodeCase(input.Name(c.Case), os.Stdin)
		}
		return worker.ReadCase(c.Case)
	})
}

package state

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

// pastKey names a key, a moment and a store.
type pastKey struct {
	Key    string         `arg:"" help:"Any text."`
	As     cli.CallerName `placeholder:"NAME" predictor:"service" help:"The caller whose key it is."`
	Global bool           `help:"Use the scope that all callers share."`
	Moment stored.AtFlag  `embed:""`
	From   stored.Flag    `embed:""`
}

func (k *pastKey) validate() error {
	switch {
	case k.Key == "":
		return errors.New("say which key")
	case k.As == "" && !k.Global:
		return errors.New("say whose key: give --as or --global")
	}
	return nil
}

func (k *pastKey) scope() string { return replay.Scope(string(k.As), k.Global) }

func (k *pastKey) describeScope() string {
	if k.Global {
		return "the global scope"
	}
	return "the scope of " + messages.Quote(string(k.As))
}

type stateGetCommand struct {
	Of pastKey `embed:""`
}

func (*stateGetCommand) Help() string {
	return `Prints the value as JSON, and exits with 1 if the key was absent. It reads the journal as an operator,
so a secret value is masked; try-get-value reads as the caller itself.

Example:

  parley state get order/1042 --as billing --at -10m`
}

func (c *stateGetCommand) Validate() error { return c.Of.validate() }

func (c *stateGetCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.Of.From.TurnTo(ctx, g, string(c.Of.As), new(string)); err != nil {
		return err
	}
	readKey := func(ctx context.Context, moment *replay.Moment) (*messages.Key, error) {
		key, err := moment.Key(ctx, c.Of.scope(), c.Of.Key)
		if key == nil && err == nil {
			err = messages.NotFound.Errorf("key %s was absent from %s at %s",
				messages.Quote(c.Of.Key), c.Of.describeScope(), stored.DescribePoint(moment.Point))
		}
		return key, err
	}
	key, err := stored.AskMoment(ctx, g, c.Of.From, c.Of.Moment.At, readKey)
	if err != nil {
		return err
	}
	return cli.Show(g, key, cmp.Or(string(key.Value), replay.Masked))
}

type stateHistoryCommand struct {
	Of    pastKey `embed:""`
	Limit uint    `short:"n" default:"100" placeholder:"N" help:"The most changes to print (default: 100)."`
}

func (*stateHistoryCommand) Help() string {
	return `Prints the key's latest changes, oldest first, each with who made it and on which message. Its expiry is
one of them. Secret values are masked.

Example:

  parley state history order/1042 --as billing`
}

func (c *stateHistoryCommand) Validate() error {
	if c.Limit == 0 {
		return errors.New("--limit must be at least 1")
	}
	return c.Of.validate()
}

func (c *stateHistoryCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.Of.From.TurnTo(ctx, g, string(c.Of.As), new(string)); err != nil {
		return err
	}
	more := false
	readChanges := func(ctx context.Context, history *replay.History) (changes []replay.KeyChange, _ error) {
		for change, err := range history.KeyHistory(ctx, c.Of.scope(), c.Of.Key, c.Of.Moment.At.At) {
			more = uint(len(changes)) == c.Limit
			if err != nil || more {
				return changes, err
			}
			changes = append(changes, change)
		}
		return changes, nil
	}
	changes, err := stored.AskHistory(ctx, g, c.Of.From, readChanges)
	if err != nil {
		return err
	}
	for _, change := range slices.Backward(changes) {
		lines := display.Entry(replay.Entry{Point: change.Point, Cause: change.Cause})
		for _, message := range change.On {
			lines = append(lines, "    "+message.Text)
		}
		if err := cli.Show(g, change, append(lines, "    "+change.Change.Text)...); err != nil {
			return err
		}
	}
	switch {
	case g.JSON:
	case more:
		g.Note("There are earlier changes: raise --limit.")
	case len(changes) == 0:
		g.Note("No change of that key is kept in %s.", c.Of.describeScope())
	}
	return nil
}

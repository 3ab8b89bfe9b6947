package state

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// stateCommand gives any first word that is not a subcommand to Key.
type stateCommand struct {
	Key     stateKeyCommand     `cmd:"" name:"run" default:"withargs" help:"Read or write a key of shared state; \"run\" may be left out."`
	List    stateListCommand    `cmd:"" help:"List the keys of a scope."`
	Get     stateGetCommand     `cmd:"" help:"Print a key's value as it was at any moment."`
	History stateHistoryCommand `cmd:"" help:"List the changes of a key."`
}

func (*stateCommand) Help() string { return new(stateKeyCommand).Help() }

type stateKeyCommand struct {
	Command   string            `arg:"" help:"add-or-update, get-or-add, try-add, try-get-value, try-update, try-remove, get-ttl, update-ttl or increment."`
	Key       string            `arg:"" help:"Any text."`
	Value     *string           `arg:"" optional:"" help:"JSON, or else a string; - reads standard input."`
	As        cli.CallerName    `required:"" placeholder:"NAME" predictor:"service" help:"The caller whose keys these are."`
	Global    bool              `help:"Use the scope that all callers share."`
	TTL       messages.Duration `placeholder:"DURATION" help:"Needed by every command that may set one."`
	IfVersion *uint64           `placeholder:"N" help:"Refuse unless the key has this version; 0 means absent."`
	Min       *int64            `placeholder:"N" help:"The lowest sum that increment allows."`
	Max       *int64            `placeholder:"N" help:"The highest sum that increment allows."`
	Secret    bool              `help:"Mask the value wherever operators see it."`
	Text      bool              `help:"Store the value as a string, whatever it looks like."`
	Request   cli.IDFlag        `embed:""`
}

func (*stateKeyCommand) Help() string {
	return `Prints the value as JSON. A command that fails, such as try-add of a key that is present, exits with 1.
Put -- before a negative value.

Example:

  parley state try-add order/1042 '{"paid":true}' --as billing --ttl 1h
  parley state try-get-value order/1042 --as billing
  parley state increment stock/a --as shop --global --ttl 30d --min 0 -- -1
  parley state list --as billing
  parley state get order/1042 --as billing --at -10m
  parley state history order/1042 --as billing`
}

func (c *stateKeyCommand) Validate() error {
	if c.Command == "" || c.Key == "" {
		return nil // The parser, or the broker, tells what is missing.
	}
	command, refusal := messages.ParseCommand(c.Command)
	switch takesValue := command.SetsTTL() && command != messages.UpdateTTL; {
	case refusal != nil:
		return unknownStateCommand(c.Command)
	case c.Value != nil && !takesValue:
		return fmt.Errorf("%s takes no value", command)
	case c.Value == nil && takesValue && command != messages.Increment:
		return fmt.Errorf("%s needs a value after the key", command)
	}
	c.Command = string(command)
	return nil
}

// familiarCommands are what other stores call these.
var familiarCommands = map[string]messages.Command{
	"set": messages.AddOrUpdate, "put": messages.AddOrUpdate, "incr": messages.Increment,
	"del": messages.TryRemove, "delete": messages.TryRemove, "remove": messages.TryRemove, "rm": messages.TryRemove,
}

// unknownStateCommand names commands as the help spells them.
func unknownStateCommand(name string) error {
	if meant, found := familiarCommands[strings.ToLower(name)]; found {
		return fmt.Errorf("there is no command %q; did you mean %q?", name, SpellCommand(meant))
	}
	var names []string
	for _, command := range messages.Commands() {
		names = append(names, SpellCommand(command))
	}
	return cli.Usage(messages.UnknownChoice("command", name, names...))
}

func (c *stateKeyCommand) Run(ctx context.Context, g *cli.Globals) error {
	value, err := c.value(ctx)
	if err != nil {
		return err
	}
	result, err := c.run(ctx, g, messages.StateCommand{
		Command: messages.Command(c.Command), Key: c.Key, Value: value, TTL: c.TTL, Global: c.Global,
		IfVersion: c.IfVersion, Min: c.Min, Max: c.Max, Secret: c.Secret, Throw: new(false),
	})
	switch {
	case err != nil:
		return err
	case !result.Success:
		return errors.Join(cli.Show(g, result), messages.StateFailed.Errorf("%s", result.Message))
	default:
		return cli.Show(g, result, string(result.Value))
	}
}

func (c *stateKeyCommand) run(
	ctx context.Context, g *cli.Globals, command messages.StateCommand,
) (messages.StateResult, error) {
	if !command.Command.Writes() {
		return cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (messages.StateResult, error) {
			return client.New(conn, string(c.As), g.ClientOptions()...).State(ctx, command)
		})
	}
	reply, err := c.Request.Commit(ctx, g, c.As, messages.Op{Kind: messages.OpState, StateCommand: command})
	if err != nil {
		return messages.StateResult{}, err
	}
	return *reply.Results[0].StateResult, nil
}

func (c *stateKeyCommand) value(ctx context.Context) (messages.JSON, error) {
	if c.Value == nil {
		return nil, nil
	}
	content, err := input.ReadArgument(ctx, *c.Value)
	if err != nil {
		return nil, err
	}
	body, err := input.ToBody(content, c.Text)
	switch {
	case err != nil || body.JSON != nil:
		return body.JSON, err
	case body.Text == nil:
		return nil, errors.New("a value must be JSON or UTF-8 text; encode other bytes first, as with base64")
	default:
		return messages.Encode(*body.Text)
	}
}

// SpellCommand returns a command of shared state as the help writes it, such as get-ttl.
func SpellCommand(command messages.Command) string {
	return strings.ToLower(wordStart.ReplaceAllString(string(command), "$1-$2"))
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

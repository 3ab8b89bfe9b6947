package declare

import (
	"context"
	"fmt"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type dropCommand struct {
	Kind     string         `arg:"" enum:"service,contract,message-type,message_type,priority,source,sink,topic,schedule" predictor:"kind" help:"service, contract, message-type, priority, source, sink, topic or schedule."`
	Name     string         `arg:"" optional:"" predictor:"declared" help:"Its name, or a sink's subject. A priority rule has none."`
	Contract input.NonEmpty `placeholder:"CONTRACT" predictor:"contract" help:"The contract of the priority rule."`
	Local    input.NonEmpty `placeholder:"SERVICE" predictor:"service" help:"Its local service."`
	Remote   input.NonEmpty `placeholder:"SERVICE" predictor:"service" help:"Its remote service."`
	DryRun   bool           `help:"Only show what would go, and what a service holds."`

	Everywhere bool `help:"Drop it on every broker that the catalog names too, once none has refused."`
}

func (*dropCommand) Help() string {
	return `Removes one object that no other refers to. Dropping a service errors its dialogs, makes its messages
dead letters, and removes its groups with their state.

Example:

  parley drop service audit --dry-run
  parley drop service accounts --everywhere
  parley drop sink 'events.>'
  parley drop schedule monthly
  parley drop priority --contract ordering --local orders`
}

func (c *dropCommand) Validate() error {
	switch isRule := messages.ObjectKind(c.Kind) == messages.KindPriority; {
	case c.Kind == "":
	case isRule && c.Name != "":
		return fmt.Errorf("a %s rule has no name; pick it with --contract, --local and --remote", c.Kind)
	case !isRule && (c.Name == "" || c.Contract+c.Local+c.Remote != ""):
		return fmt.Errorf("a %s is picked by its name alone", c.Kind)
	}
	return nil
}

// ObjectKind reads a kind as the command line spells it, such as message-type.
func ObjectKind(word string) messages.ObjectKind {
	return messages.ObjectKind(strings.ReplaceAll(word, "-", "_"))
}

func (c *dropCommand) request(dryRun bool) messages.Drop {
	rule := messages.PriorityMatch{Contract: string(c.Contract), Local: string(c.Local), Remote: string(c.Remote)}
	return messages.Drop{Kind: ObjectKind(c.Kind), Name: c.Name, DryRun: dryRun, PriorityMatch: rule}
}

func (c *dropCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.Everywhere {
		return c.dropEverywhere(ctx, g)
	}
	// Afterwards the catalog may name them no more.
	if err := cli.NoteOtherBrokers(ctx, g, "--everywhere drops it on all."); err != nil {
		return err
	}
	dropped, err := cli.AskAdmin(ctx, g, (*client.Admin).Drop, c.request(c.DryRun))
	if err != nil {
		return err
	}
	lines, err := describeChanges(dropped, c.DryRun)
	if err != nil {
		return err
	}
	return cli.Show(g, dropped, append(lines, c.describeHeld(g, dropped)...)...)
}

// describeHeld tells what goes with a service.
func (c *dropCommand) describeHeld(g *cli.Globals, dropped *messages.CatalogChanges) []string {
	held := fmt.Sprintf("%s, %s and the state of %s",
		display.Counted(dropped.Endpoints, "endpoint"),
		display.Counted(dropped.Messages, "message"),
		display.Counted(dropped.States, "group"))
	switch {
	case ObjectKind(c.Kind) != messages.KindService:
		return nil
	case c.DryRun:
		const effect = "Dropping it errors its dialogs, makes its messages dead letters, and removes its groups' state."
		return []string{"It holds " + held + ". " + effect}
	case dropped.Messages > 0:
		letters := g.Suggest("dead list", "", shell.Flag("--service", c.Name))
		return []string{"It held " + held + ".", display.Step("Dead letters", letters)}
	default:
		return []string{"It held " + held + "."}
	}
}

// Parley runs a broker, and talks to one from the command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// cli has a field for each command. A command has a Help method with an example, and
// Run(context.Context, *globals) error. An error from its Validate method is wrong usage.
type cli struct {
	Globals globals `embed:""`

	Serve   serveCommand   `cmd:"" help:"Run a broker."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)

	var commands cli
	parser := newParser(&commands)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "parley: %s\nSee: %s --help\n", plain(err.Error()), commandPath(err))
		return exitUsage
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(&commands.Globals); err != nil {
		commands.Globals.report(err)
		return exitFailure
	}
	return 0
}

func newParser(commands *cli) *kong.Kong {
	return kong.Must(commands,
		kong.Name("parley"),
		kong.Description("Dialogs and shared state for services on NATS, in one atomic commit."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
	)
}

// commandPath names the command that the parser had reached when it failed.
func commandPath(err error) string {
	path := []string{"parley"}
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		for _, step := range failure.Context.Path {
			if step.Command != nil && step.Command.Tag.Default == "" {
				path = append(path, step.Command.Name)
			}
		}
	}
	return strings.Join(path, " ")
}

func (c *cli) Validate() error { return c.Globals.validate() }

// Parley runs a broker, and talks to one from the command line.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/commands/completion"
	"github.com/parley/parley/cmd/parley/internal/goruntime"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr *os.File) int {
	ctx, stop := interrupt.Watch()
	defer stop()

	commands := commandLine{Globals: cli.Globals{Stdout: stdout, Stderr: stderr}}
	parser := newParser(&commands)
	if line := os.Getenv("COMP_LINE"); line != "" && completion.CompleteLine(ctx, parser, &commands.Globals, line) {
		return 0
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	// The parser would replace the faulty bytes without a word.
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		const text = "argument %s is not UTF-8; give a body of other bytes on standard input, with -"
		err = fmt.Errorf(text, messages.Quote(args[i]))
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, describeUsage(err))
		return exitUsage
	}
	// The client of bench stands for a user's program, which has Go's default collector.
	if command.Selected().Name != "bench" {
		go goruntime.PaceCollector(ctx)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(&commands.Globals); err != nil {
		// A reader such as head has had enough, which is no news to anyone.
		if !isBareBrokenPipe(err) {
			commands.Globals.Report(err)
		}
		return exitFailure
	}
	return 0
}

func newParser(commands *commandLine) *kong.Kong {
	return kong.Must(commands,
		kong.Name("parley"),
		kong.Description("Dialogs and shared state for services on NATS, in one atomic commit."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		tasks,
		kong.Help(printHelp),
		kong.Writers(commands.Globals.Stdout, commands.Globals.Stderr),
		kong.TypeMapper(reflect.TypeFor[messages.Duration](), kong.MapperFunc(input.ReadDuration)),
		kong.TypeMapper(reflect.TypeFor[*messages.Duration](), kong.MapperFunc(input.ReadDuration)),
	)
}

// printHelp shows, for a command with a default subcommand, the arguments and flags of that.
func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	if command := parsed.Selected(); command != nil && command.DefaultCmd != nil {
		parsed.Path = append(parsed.Path, &kong.Path{Command: command.DefaultCmd})
	}
	return kong.DefaultHelpPrinter(options, parsed)
}

func (c *commandLine) Validate(parsed *kong.Context) error {
	return cmp.Or(input.RefuseEmptyFlags(parsed), stored.RefuseDashAsPath(parsed), c.Globals.Check())
}

// isBareBrokenPipe tells that printing failed because the reader has gone, and nothing more is to be said.
func isBareBrokenPipe(err error) bool {
	write, failed := errors.AsType[*os.PathError](err)
	return failed && errors.Is(write, syscall.EPIPE) && err.Error() == "print the result: "+write.Error()
}

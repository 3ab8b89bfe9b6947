// Parley runs a broker, and talks to one from the command line.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/messages"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

var negativeAsFlag = regexp.MustCompile(`^unknown flag -\d`)

// cli has a field for each command. A command has a Help method with an example, and
// Run(context.Context, *globals) error. An error from its Validate method is wrong usage.
type cli struct {
	Globals globals `embed:""`

	Serve      serveCommand      `cmd:"" help:"Run a broker."`
	Demo       demoCommand       `cmd:"" help:"Watch an order go through a temporary broker."`
	Bench      benchCommand      `cmd:"" help:"Measure a temporary broker."`
	Apply      applyCommand      `cmd:"" help:"Declare services, contracts, sources and more from a file."`
	Catalog    catalogCommand    `cmd:"" help:"Print what has been declared."`
	Drop       dropCommand       `cmd:"" help:"Remove one of the things declared."`
	Status     statusCommand     `cmd:"" help:"Show the broker and its queues."`
	Groups     groupsCommand     `cmd:"" help:"List a service's conversation groups."`
	Dialogs    dialogsCommand    `cmd:"" help:"List the endpoints of dialogs."`
	Peek       peekCommand       `cmd:"" help:"Print waiting messages, and leave them."`
	Read       readCommand       `cmd:"" help:"Read groups' states and a name's keys, with no lock."`
	Schedules  schedulesCommand  `cmd:"" help:"List schedules, with their next ticks."`
	Schedule   scheduleCommand   `cmd:"" help:"Pause, resume or fire a schedule."`
	Pause      pauseCommand      `cmd:"" help:"Stop deliveries from a service's queue."`
	Resume     resumeCommand     `cmd:"" help:"Let a paused queue, or parked groups, flow again."`
	Unlock     unlockCommand     `cmd:"" help:"Take groups away from the workers that hold them."`
	Skip       skipCommand       `cmd:"" help:"Make the first message of groups, or of a sink, a dead letter."`
	End        endCommand        `cmd:"" help:"End a service's side of many dialogs."`
	Remove     removeCommand     `cmd:"" help:"Remove groups with their state, timers and dialogs."`
	Edit       editCommand       `cmd:"" help:"Change the state of one group, or of many."`
	Dead       deadCommand       `cmd:"" help:"List, show, redrive or delete dead letters."`
	Handover   handoverCommand   `cmd:"" help:"Let a standby lead."`
	Post       postCommand       `cmd:"" help:"Send a one-way message, or one for each line, to a service or topic."`
	Call       callCommand       `cmd:"" help:"Ask a service, and print its first answer."`
	Work       workCommand       `cmd:"" help:"Handle a service's messages with a program in any language."`
	Receive    receiveCommand    `cmd:"" help:"Print a service's next messages, and consume them."`
	Dialog     dialogCommand     `cmd:"" help:"Begin, send on, move or end a dialog."`
	Timer      timerCommand      `cmd:"" help:"Set or cancel the timer of a dialog or group."`
	Commit     commitCommand     `cmd:"" help:"Run operations as one commit."`
	Rollback   rollbackCommand   `cmd:"" help:"Return held messages to the queue."`
	State      stateCommand      `cmd:"" help:"Read and write shared state."`
	Log        logCommand        `cmd:"" help:"Print what has happened, in plain words."`
	Trace      traceCommand      `cmd:"" help:"Draw a dialog and all that it caused."`
	Why        whyCommand        `cmd:"" help:"Tell what a group waits for, and how to mend it."`
	Show       showCommand       `cmd:"" help:"Print a group as it was at any moment."`
	Diff       diffCommand       `cmd:"" help:"Compare the state at two moments."`
	Export     exportCommand     `cmd:"" help:"Write a group's turns as a case for rerun."`
	Rerun      rerunCommand      `cmd:"" help:"Run a program on exported turns, and print where it differs."`
	Fork       forkCommand       `cmd:"" help:"Run a scratch broker from any moment."`
	Clock      clockCommand      `cmd:"" help:"Move the clock of a fork, or reset a broker's."`
	Console    consoleCommand    `cmd:"" help:"Show a backup or a stopped broker in the web console."`
	Trim       trimCommand       `cmd:"" help:"Give up all history, so that deleted data leaves the disk now."`
	Backup     backupCommand     `cmd:"" help:"Copy all that a broker has stored to a file."`
	Restore    restoreCommand    `cmd:"" help:"Make a data directory from a backup."`
	Verify     verifyCommand     `cmd:"" help:"Check a broker's journal and snapshots, or a backup."`
	Repair     repairCommand     `cmd:"" help:"Recover a damaged data directory up to its last good position."`
	Completion completionCommand `cmd:"" help:"Print what makes a shell complete parley's commands."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := watchSignals()
	defer stop()

	var commands cli
	parser := newParser(&commands)
	if line := os.Getenv("COMP_LINE"); line != "" && completeLine(ctx, parser, &commands.Globals, line) {
		return 0
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	// The parser would replace the faulty bytes without a word.
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		err = fmt.Errorf("argument %s is not UTF-8; give a body of other bytes on standard input, with -", messages.Quote(args[i]))
	}
	if err != nil {
		path, advice := commandPath(err), ""
		switch negative := negativeAsFlag.MatchString(err.Error()); {
		case (path == "parley work" || path == "parley rerun") && strings.HasPrefix(err.Error(), "unknown flag "):
			advice = "If the flag is the program's, put -- before the program.\n"
		case negative && path == "parley diff":
			err = errors.New("write a time ago without its minus here, as in: parley diff 10m")
		case negative:
			err = errors.New("a negative number reads as a flag; put it last, after --")
		}
		fmt.Fprintf(os.Stderr, "parley: %s\n%sSee: %s --help\n", plain(err.Error()), advice, path)
		return exitUsage
	}
	// The client of bench stands for a user's program, which has Go's default collector.
	if command.Selected().Name != "bench" {
		go paceCollector(ctx)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(&commands.Globals); err != nil {
		// A reader such as head has had enough, which is no news to anyone.
		if !isBareBrokenPipe(err) {
			commands.Globals.report(err)
		}
		return exitFailure
	}
	return 0
}

func newParser(commands *cli) *kong.Kong {
	return kong.Must(commands,
		kong.Name("parley"),
		kong.Description("Dialogs and shared state for services on NATS, in one atomic commit."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.Help(printHelp),
		kong.TypeMapper(reflect.TypeFor[messages.Duration](), kong.MapperFunc(readDuration)),
		kong.TypeMapper(reflect.TypeFor[*messages.Duration](), kong.MapperFunc(readDuration)),
	)
}

// printHelp shows, for a command with a default subcommand, the arguments and flags of that.
func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	if command := parsed.Selected(); command != nil && command.DefaultCmd != nil {
		parsed.Path = append(parsed.Path, &kong.Path{Command: command.DefaultCmd})
	}
	return kong.DefaultHelpPrinter(options, parsed)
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

func (c *cli) Validate(parsed *kong.Context) error {
	return cmp.Or(refuseEmptyFlags(parsed), refuseDashAsPath(parsed), c.Globals.validate())
}

package main

import (
	"context"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/parley/parley/messages"
)

// completionPatience keeps a broker that is away from holding up the prompt.
const completionPatience = messages.Duration(500 * time.Millisecond)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Completes commands, flags and the running broker's services. Put one of these in your shell's start-up file.

Example:

  eval "$(parley completion bash)"
  eval "$(parley completion zsh)"
  parley completion fish | source`
}

// Each shell runs parley with the line so far in COMP_LINE, and offers files if it prints nothing.
var completionSetup = map[string][]string{
	"bash": {"complete -o default -C parley parley"},
	"zsh":  {"(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }", "autoload -Uz bashcompinit && bashcompinit", "complete -o default -C parley parley"},
	"fish": {"complete -c parley -a '(COMP_LINE=(commandline -cp) parley)'"},
}

func (c *completionCommand) Run(_ context.Context, g *globals) error {
	return show(g, completionSetup[c.Shell], completionSetup[c.Shell]...)
}

// completeLine prints the words that can come next on the line that a shell has handed over.
func completeLine(ctx context.Context, parser *kong.Kong, g *globals, line string) bool {
	services := complete.PredictFunc(func(complete.Args) []string {
		// The line is unfinished, so its mistakes are passed over; its connection flags still count.
		traced, _ := kong.Trace(parser, strings.Fields(line)[1:])
		_ = traced.Reset()
		_, _ = traced.Apply()
		g.Timeout = completionPatience
		catalog, err := askCatalog(ctx, g)
		if err != nil {
			return nil
		}
		// A shell puts a word on the line unquoted.
		return slices.DeleteFunc(slices.Sorted(maps.Keys(catalog.Services)), func(name string) bool { return !shellSafe.MatchString(name) })
	})
	command, err := kongplete.Command(parser, kongplete.WithPredictor("service", services))
	if err != nil {
		panic(err) // Only a tag in this program can be wrong.
	}
	// The library knows no default subcommands.
	for _, name := range messages.Commands() {
		command.Sub["state"].Sub[spellCommand(name)] = command.Sub["state"].Sub["run"]
	}
	delete(command.Sub["state"].Sub, "run")
	completer := complete.New(parser.Model.Name, command)
	completer.Out = os.Stdout
	return completer.Complete()
}

// spellCommand returns a command of shared state as the help writes it, such as get-ttl.
func spellCommand(command messages.Command) string {
	return strings.ToLower(wordStart.ReplaceAllString(string(command), "$1-$2"))
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

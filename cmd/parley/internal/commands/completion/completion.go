package completion

import (
	"context"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/commands/state"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Completes commands, flags and the running broker's services, groups, message types, contracts, topics,
schedules and indexes. Put one of these in your shell's start-up file.

Example:

  eval "$(parley completion bash)"
  eval "$(parley completion zsh)"
  parley completion fish | source`
}

// Each shell runs parley with the line so far in COMP_LINE, and offers files if it prints nothing.
var completionSetup = map[string][]string{
	"bash": {"complete -o default -C parley parley"},
	"zsh": {
		"(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }",
		"autoload -Uz bashcompinit && bashcompinit",
		"complete -o default -C parley parley",
	},
	"fish": {"complete -c parley -a '(COMP_LINE=(commandline -cp) parley)'"},
}

func (c *completionCommand) Run(_ context.Context, g *cli.Globals) error {
	return cli.Show(g, completionSetup[c.Shell], completionSetup[c.Shell]...)
}

// CompleteLine prints the words that can come next on the line that a shell has handed over.
func CompleteLine(ctx context.Context, parser *kong.Kong, g *cli.Globals, line string) bool {
	command, err := kongplete.Command(parser, kongplete.WithPredictors(predictors(ctx, parser, g, line)))
	if err != nil {
		panic(err) // Only a tag in this program can be wrong.
	}
	// The library knows no default subcommands.
	for _, name := range messages.Commands() {
		command.Sub["state"].Sub[state.SpellCommand(name)] = command.Sub["state"].Sub["run"]
	}
	delete(command.Sub["state"].Sub, "run")
	completer := complete.New(parser.Model.Name, offerSafeWords(command))
	completer.Out = g.Stdout
	return completer.Complete()
}

// offerSafeWords leaves out words that need quotes, as a shell adds none, or that would read as flags.
func offerSafeWords(command complete.Command) complete.Command {
	safe := func(predictor complete.Predictor) complete.Predictor {
		if predictor == nil {
			return nil
		}
		return complete.PredictFunc(func(args complete.Args) []string {
			return slices.DeleteFunc(predictor.Predict(args), func(word string) bool {
				return shell.NeedsQuotes(word) || word[0] == '-'
			})
		})
	}
	for name, sub := range command.Sub {
		command.Sub[name] = offerSafeWords(sub)
	}
	for name, predictor := range command.GlobalFlags {
		command.GlobalFlags[name] = safe(predictor)
	}
	command.Args = safe(command.Args)
	return command
}

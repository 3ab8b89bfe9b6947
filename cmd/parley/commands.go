package main

import (
	"github.com/alecthomas/kong"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/commands/backup"
	"github.com/parley/parley/cmd/parley/internal/commands/bench"
	"github.com/parley/parley/cmd/parley/internal/commands/completion"
	"github.com/parley/parley/cmd/parley/internal/commands/declare"
	"github.com/parley/parley/cmd/parley/internal/commands/demo"
	"github.com/parley/parley/cmd/parley/internal/commands/history"
	"github.com/parley/parley/cmd/parley/internal/commands/inspect"
	"github.com/parley/parley/cmd/parley/internal/commands/messaging"
	"github.com/parley/parley/cmd/parley/internal/commands/operate"
	"github.com/parley/parley/cmd/parley/internal/commands/serve"
	"github.com/parley/parley/cmd/parley/internal/commands/state"
	"github.com/parley/parley/cmd/parley/internal/commands/work"
)

// commandLine has a field for each family of commands. A command has a Help method with an example, and
// Run(context.Context, *cli.Globals) error. An error from its Validate method is wrong usage.
type commandLine struct {
	Globals cli.Globals `embed:""`

	Serve      serve.Commands      `embed:"" group:"run"`
	Demo       demo.Commands       `embed:"" group:"run"`
	Bench      bench.Commands      `embed:"" group:"run"`
	Declare    declare.Commands    `embed:"" group:"declare"`
	Messaging  messaging.Commands  `embed:"" group:"use"`
	State      state.Commands      `embed:"" group:"use"`
	Inspect    inspect.Commands    `embed:"" group:"inspect"`
	Operate    operate.Commands    `embed:"" group:"mend"`
	History    history.Commands    `embed:"" group:"history"`
	Work       work.Commands       `embed:"" group:"use"`
	Backup     backup.Commands     `embed:"" group:"data"`
	Completion completion.Commands `embed:"" group:"about"`

	Version versionCommand `cmd:"" group:"about" help:"Print the version."`
}

// tasks are the headings of the help.
var tasks = kong.Groups{
	"run":     "Run a broker",
	"declare": "Declare services",
	"use":     "Send, receive and share state",
	"inspect": "See how things stand",
	"mend":    "Steer and mend",
	"history": "Look into history",
	"data":    "Look after stored data",
	"about":   "Set up this program",
}

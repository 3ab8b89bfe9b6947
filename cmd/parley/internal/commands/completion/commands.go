// Package completion completes commands, flags and names for a shell.
package completion

// Commands are this package's part of the command line.
type Commands struct {
	Completion completionCommand `cmd:"" help:"Print what makes a shell complete parley's commands."`
}

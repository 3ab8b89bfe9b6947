// Package history has the commands that tell what has happened, such as log, trace and why.
package history

// Commands are this package's part of the command line.
type Commands struct {
	Why     whyCommand     `cmd:"" help:"Tell what a group waits for, and how to mend it."`
	Log     logCommand     `cmd:"" help:"Print what has happened, in plain words."`
	Trace   traceCommand   `cmd:"" help:"Draw a dialog and all that it caused."`
	Show    showCommand    `cmd:"" help:"Print a group as it was at any moment."`
	Diff    diffCommand    `cmd:"" help:"Compare the state at two moments."`
	Export  exportCommand  `cmd:"" help:"Write a group's turns as a case for rerun."`
	Console consoleCommand `cmd:"" help:"Show a backup or a stopped broker in the web console."`
}

// Package work has the commands that hand turns to a user's program: work and rerun.
package work

// Commands are this package's part of the command line.
type Commands struct {
	Work  workCommand  `cmd:"" help:"Handle a service's messages with a program in any language."`
	Rerun rerunCommand `cmd:"" group:"history" help:"Run a program on exported turns, and print where it differs."`
}

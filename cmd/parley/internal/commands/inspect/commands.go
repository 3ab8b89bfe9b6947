// Package inspect has the commands that show the present and change nothing, such as status and peek.
package inspect

// Commands are this package's part of the command line.
type Commands struct {
	Status  statusCommand  `cmd:"" help:"Show the broker and its queues."`
	Groups  groupsCommand  `cmd:"" help:"List a service's conversation groups."`
	Dialogs dialogsCommand `cmd:"" help:"List the endpoints of dialogs."`
	Peek    peekCommand    `cmd:"" help:"Print waiting messages, and leave them."`
	Read    readCommand    `cmd:"" help:"Read groups' states and a name's keys, with no lock."`
}

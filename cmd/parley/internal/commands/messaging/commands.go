// Package messaging has the commands that act as a service, such as post, call, receive and commit.
package messaging

// Commands are this package's part of the command line.
type Commands struct {
	Post     postCommand     `cmd:"" help:"Send a one-way message, or one for each line, to a service or topic."`
	Call     callCommand     `cmd:"" help:"Ask a service, and print its first answer."`
	Receive  receiveCommand  `cmd:"" help:"Print a service's next messages, and consume them."`
	Dialog   dialogCommand   `cmd:"" help:"Begin, send on, move or end a dialog."`
	Timer    timerCommand    `cmd:"" help:"Set or cancel the timer of a dialog or group."`
	Commit   commitCommand   `cmd:"" help:"Run operations as one commit."`
	Rollback rollbackCommand `cmd:"" help:"Return held messages to the queue."`
}

// Package state has the command that reads and writes shared state.
package state

// Commands are this package's part of the command line.
type Commands struct {
	State stateCommand `cmd:"" help:"Read and write shared state."`
}

// Package demo has the command that runs an order through a temporary broker.
package demo

// Commands are this package's part of the command line.
type Commands struct {
	Demo demoCommand `cmd:"" help:"Watch an order go through a temporary broker."`
}

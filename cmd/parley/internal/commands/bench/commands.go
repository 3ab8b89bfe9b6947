// Package bench has the command that measures a temporary broker.
package bench

// Commands are this package's part of the command line.
type Commands struct {
	Bench benchCommand `cmd:"" help:"Measure a temporary broker."`
}

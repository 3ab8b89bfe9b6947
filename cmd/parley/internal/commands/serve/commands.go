// Package serve has the commands that run a broker: serve, handover and fork.
package serve

// Commands are this package's part of the command line.
type Commands struct {
	Serve    serveCommand    `cmd:"" help:"Run a broker."`
	Handover handoverCommand `cmd:"" help:"Let a standby lead."`
	Fork     forkCommand     `cmd:"" help:"Run a scratch broker from any moment."`
}

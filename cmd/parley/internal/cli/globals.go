package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/parley/parley/messages"
)

// Globals are the flags of every command. Those for the connection have the names and
// environment variables that they have in the nats CLI.
type Globals struct {
	Broker    string            `default:"main" env:"PARLEY_BROKER" placeholder:"NAME" help:"Name of the broker (default: main)."`
	Fallback  []string          `env:"PARLEY_FALLBACK" placeholder:"NAME" help:"Brokers to ask where a service lives while that one is away."`
	OneBroker bool              `env:"PARLEY_ONE_BROKER" help:"Keep to that broker, even if a service lives on others."`
	JSON      bool              `help:"Print JSON, one value a line."`
	Timeout   messages.Duration `default:"10s" env:"NATS_TIMEOUT" help:"How long to wait for an answer."`

	Server      string `group:"Connection" short:"s" env:"NATS_URL" placeholder:"URL" help:"NATS servers, with commas between (default: nats://127.0.0.1:4222)."`
	Context     string `group:"Connection" env:"NATS_CONTEXT" placeholder:"NAME" help:"A context of the nats CLI, or its .json file (default: the selected one)."`
	Creds       string `group:"Connection" env:"NATS_CREDS" placeholder:"FILE" help:"User credentials."`
	User        string `group:"Connection" env:"NATS_USER" help:"User name; without a password, a token."`
	Password    string `group:"Connection" env:"NATS_PASSWORD" help:"Password."`
	Token       string `group:"Connection" env:"NATS_TOKEN" help:"Token."`
	NKey        string `group:"Connection" name:"nkey" env:"NATS_NKEY" placeholder:"FILE" help:"NKey seed."`
	TLSCert     string `group:"Connection" name:"tlscert" env:"NATS_CERT" and:"certificate" placeholder:"FILE" help:"Client certificate."`
	TLSKey      string `group:"Connection" name:"tlskey" env:"NATS_KEY" and:"certificate" placeholder:"FILE" help:"Its private key."`
	TLSCA       string `group:"Connection" name:"tlsca" env:"NATS_CA" placeholder:"FILE" help:"Certificate authorities to trust."`
	TLSFirst    bool   `group:"Connection" name:"tlsfirst" help:"Do the TLS handshake before the server's greeting."`
	InboxPrefix string `group:"Connection" placeholder:"PREFIX" help:"Prefix of reply subjects."`

	// Stdout takes a command's result, and Stderr its notes, log and errors. They are files, since
	// a command may sync one, or ask whether it is a terminal.
	Stdout *os.File `kong:"-"`
	Stderr *os.File `kong:"-"`

	// WithoutSelectedContext is for a connection that has nothing to do with the user's selected context.
	WithoutSelectedContext bool `kong:"-"`
	// ForServing is for the connection that serve makes to --nats.
	ForServing bool `kong:"-"`
	// OutlastsOutages makes connections go on reconnecting.
	OutlastsOutages bool `kong:"-"`
}

// Check refuses global flags that make no sense.
func (g *Globals) Check() error {
	if g.Timeout <= 0 || g.Timeout == messages.Never {
		return errors.New("--timeout must be a duration above 0s")
	}
	refusal := messages.CheckBrokerName(g.Broker)
	for _, name := range g.Fallback {
		refusal = cmp.Or(refusal, messages.CheckBrokerName(name))
	}
	return Usage(refusal)
}

// At returns the same flags for another broker or, given none, for the same.
func (g *Globals) At(broker string) *Globals {
	other := *g
	other.Broker = cmp.Or(broker, g.Broker)
	return &other
}

// Usage turns the refusal of a flag or argument, if there is one, into an error for Validate.
func Usage(refusal *messages.Error) error {
	if refusal == nil {
		return nil
	}
	return errors.New(refusal.Message)
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/natscontext"

	"github.com/parley/parley/messages"
)

// globals are the flags of every command. Those for the connection have the names and
// environment variables that they have in the nats CLI.
type globals struct {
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

	// withoutSelectedContext is for a connection that has nothing to do with the user's usual one.
	withoutSelectedContext bool
	// forServing is for the connection that serve makes to --nats.
	forServing bool
	// outlastsOutages makes connections go on reconnecting.
	outlastsOutages bool
}

func (g *globals) validate() error {
	if g.Timeout <= 0 || g.Timeout == messages.Never {
		return errors.New("--timeout must be a duration above 0s")
	}
	refusal := messages.CheckBrokerName(g.Broker)
	for _, name := range g.Fallback {
		refusal = cmp.Or(refusal, messages.CheckBrokerName(name))
	}
	return usage(refusal)
}

// at returns the same flags for another broker or, given none, for the same.
func (g *globals) at(broker string) *globals {
	other := *g
	other.Broker = cmp.Or(broker, g.Broker)
	return &other
}

// usage turns the refusal of a flag or argument, if there is one, into an error for Validate.
func usage(refusal *messages.Error) error {
	if refusal == nil {
		return nil
	}
	return errors.New(refusal.Message)
}

const giveNATSAddress = "give the nats:// address, such as " + nats.DefaultURL

var httpURL = regexp.MustCompile(`(?i)^\s*https?://`)

// connect opens a connection as the nats CLI would: flags outrank the context.
func (g *globals) connect(extra ...nats.Option) (*nats.Conn, error) {
	conn, _, err := g.connectWithSettings(extra...)
	return conn, err
}

// connectWithSettings also returns those of the context, if there is one.
func (g *globals) connectWithSettings(extra ...nats.Option) (conn *nats.Conn, settings natscontext.Settings, _ error) {
	options, err := g.options()
	if err != nil {
		return nil, settings, err
	}
	if g.outlastsOutages {
		options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(followPause))
	}
	options = append(options, extra...)
	name, err := g.contextName()
	if err != nil {
		return nil, settings, err
	}
	var servers []string
	options = append(options, func(o *nats.Options) error {
		if g.Server != "" {
			o.Servers = strings.Fields(strings.ReplaceAll(g.Server, ",", " "))
		}
		servers = strings.Split(cmp.Or(strings.Join(o.Servers, ","), nats.DefaultURL), ",")
		// Each side would wait for the other to speak first.
		if slices.ContainsFunc(servers, httpURL.MatchString) {
			return errors.New("that is an HTTP address, as the console's is; " + giveNATSAddress)
		}
		return nil
	})
	if name == "" && (g.withoutSelectedContext || !hasContextFolder()) {
		conn, err = nats.Connect("", options...)
	} else {
		conn, settings, err = natscontext.Connect(name, options...)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		if fork := connectToOwnFork(servers, options); fork != nil {
			return fork, settings, nil
		}
	}
	return conn, settings, g.explainConnect(err, servers)
}

// explainConnect adds the way out to the error of a connection, if it has one.
func (g *globals) explainConnect(err error, servers []string) error {
	switch {
	case err == nil:
		return nil
	case servers == nil:
		return fmt.Errorf("read the connection settings: %w", err)
	case errors.Is(err, nats.ErrNoServers) && g.forServing:
		return fmt.Errorf("%w at %s: start that NATS server, or correct --nats", errNoServer, redact(servers))
	case errors.Is(err, nats.ErrNoServers) && !g.withoutSelectedContext:
		return fmt.Errorf("%w at %s: start a broker with `parley serve`, or give its address with --server", errNoServer, redact(servers))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("connect to %s: %w; if no NATS server is there, %s", redact(servers), err, giveNATSAddress)
	case errors.Is(err, nats.ErrAuthorization) && !g.withoutSelectedContext:
		return fmt.Errorf("%s refused the credentials: give valid ones with --creds, --user and --password, --token, --nkey or --context", redact(servers))
	}
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = malformed.Err // The whole of it repeats the URL, with any password.
	}
	return fmt.Errorf("connect to %s: %w", redact(servers), err)
}

// contextName returns the context that was asked for, if any: its name, or its file's absolute path.
func (g *globals) contextName() (string, error) {
	switch {
	case filepath.Ext(g.Context) == ".json":
		path, err := filepath.Abs(g.Context)
		if err != nil {
			return "", fmt.Errorf("find the context: %w", err)
		}
		return path, nil
	case g.Context != "" && !filepath.IsAbs(g.Context) && !hasContextFolder():
		return "", fmt.Errorf("this user has no home in which to find context %q: "+
			"give the context's .json file, or set XDG_CONFIG_HOME", g.Context)
	}
	return g.Context, nil
}

// hasContextFolder reports whether the nats CLI would have a place for contexts. The user of a
// service or a container may have no home, and then none is selected.
func hasContextFolder() bool {
	if os.Getenv("XDG_CONFIG_HOME") != "" {
		return true
	}
	current, err := user.Current()
	return err == nil && current.HomeDir != ""
}

func (g *globals) options() ([]nats.Option, error) {
	options := []nats.Option{nats.Name("parley"), nats.Timeout(time.Duration(g.Timeout))}
	// The request that a fault concerns reports it, and nats.go would print it a second time.
	options = append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if cmp.Or(g.User, g.Creds, g.NKey, g.Token) != "" {
		options = append(options, forgetCredentials)
	}
	switch {
	case g.User != "" && g.Password == "":
		options = append(options, nats.Token(g.User))
	case g.User != "":
		options = append(options, nats.UserInfo(g.User, g.Password))
	case g.Password != "":
		options = append(options, func(o *nats.Options) error { o.Password = g.Password; return nil })
	}
	if g.Creds != "" {
		options = append(options, nats.UserCredentials(g.Creds))
	}
	if g.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(g.NKey)
		if err != nil {
			return nil, fmt.Errorf("read --nkey: %w", err)
		}
		options = append(options, option)
	}
	if g.Token != "" {
		options = append(options, nats.Token(g.Token))
	}
	if g.TLSCert != "" {
		options = append(options, nats.ClientCert(g.TLSCert, g.TLSKey))
	}
	if g.TLSCA != "" {
		options = append(options, nats.RootCAs(g.TLSCA))
	}
	if g.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if g.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(g.InboxPrefix))
	}
	return options, nil
}

// forgetCredentials drops those of the context, so that a connection has one identity.
func forgetCredentials(o *nats.Options) error {
	o.User, o.Password, o.Token, o.Nkey, o.UserJWT, o.SignatureCB = "", "", "", "", nil, nil
	return nil
}

// redact lists servers without the passwords and tokens that their URLs may hold.
func redact(servers []string) string {
	hosts := make([]string, len(servers))
	for i, server := range servers {
		hosts[i] = server[strings.LastIndex(server, "@")+1:]
	}
	return strings.Join(hosts, ", ")
}

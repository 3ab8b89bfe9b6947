package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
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
)

const giveNATSAddress = "give the nats:// address, such as " + nats.DefaultURL

var httpURL = regexp.MustCompile(`(?i)^\s*https?://`)

// Connect opens a connection as the nats CLI would: flags outrank the context.
func (g *Globals) Connect(extra ...nats.Option) (*nats.Conn, error) {
	conn, _, err := g.ConnectWithSettings(extra...)
	return conn, err
}

// ConnectWithSettings also returns those of the context, if there is one.
func (g *Globals) ConnectWithSettings(extra ...nats.Option) (conn *nats.Conn, settings natscontext.Settings, _ error) {
	options, err := g.options()
	if err != nil {
		return nil, settings, err
	}
	if g.OutlastsOutages {
		options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(FollowPause))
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
		if hasBrokenCredentials(strings.Join(servers, ",")) {
			return errors.New("a server's URL is malformed; percent-encode its password, or give it with --password")
		}
		// Each side would wait for the other to speak first.
		if slices.ContainsFunc(servers, httpURL.MatchString) {
			return errors.New("that is an HTTP address, as the console's is; " + giveNATSAddress)
		}
		return nil
	})
	if name == "" && (g.WithoutSelectedContext || !hasContextFolder()) {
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
func (g *Globals) explainConnect(err error, servers []string) error {
	switch {
	case err == nil:
		return nil
	case servers == nil:
		return fmt.Errorf("read the connection settings: %w", err)
	case errors.Is(err, nats.ErrNoServers) && g.ForServing:
		return fmt.Errorf("%w at %s: start that NATS server, or correct --nats", ErrNoServer, listServers(servers))
	case errors.Is(err, nats.ErrNoServers) && !g.WithoutSelectedContext:
		const text = "%w at %s: start a broker with `parley serve`, or give its address with --server"
		return fmt.Errorf(text, ErrNoServer, listServers(servers))
	case errors.Is(err, os.ErrDeadlineExceeded):
		const text = "connect to %s: %w; if no NATS server is there, %s"
		return fmt.Errorf(text, listServers(servers), err, giveNATSAddress)
	case errors.Is(err, nats.ErrAuthorization) && !g.WithoutSelectedContext:
		return fmt.Errorf("%s refused the credentials: "+
			"give valid ones with --creds, --user and --password, --token, --nkey or --context", listServers(servers))
	}
	if malformed, ok := errors.AsType[*url.Error](err); ok {
		err = malformed.Err // The whole of it repeats the URL, with any password.
	}
	return fmt.Errorf("connect to %s: %w", listServers(servers), err)
}

// contextName returns the context that was asked for, if any: its name, or its file's absolute path.
func (g *Globals) contextName() (string, error) {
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

func (g *Globals) options() ([]nats.Option, error) {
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
	o.User = ""
	o.Password = ""
	o.Token = ""
	o.Nkey = ""
	o.UserJWT = nil
	o.SignatureCB = nil
	return nil
}

// ConnectForGood opens a connection that the broker keeps through any outage.
func ConnectForGood(g Globals, url string, log *slog.Logger) (*nats.Conn, error) {
	g.Server = url
	return g.Connect(ReconnectForGood(log)...)
}

// ReconnectForGood makes a connection outlast any outage, and log each one.
func ReconnectForGood(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(100 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("the connection to NATS is down", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("the connection to NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS", "error", err) }),
	}
}

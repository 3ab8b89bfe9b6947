package clients

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// URL returns the address at which clients connect.
func (n *NATS) URL() string {
	if n.server == nil {
		// NATS's own redaction leaves a token in.
		scheme, rest, _ := strings.Cut(n.conn.ConnectedUrl(), "://")
		if rest == "" {
			return ""
		}
		return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
	}
	if n.config.TokenInURL {
		return n.server.URLWithToken()
	}
	return n.server.URL()
}

// Connect returns a client connection with the broker's own rights, unless the options give other
// credentials. To the built-in NATS it stays inside the process.
func (n *NATS) Connect(options ...nats.Option) (*nats.Conn, error) {
	if n.server != nil {
		return n.server.Connect(options...)
	}
	settings := n.conn.Opts
	for _, option := range options {
		if err := option(&settings); err != nil {
			return nil, err
		}
	}
	return settings.Connect()
}

// ConnectGuest returns a client connection for somebody else. Unlike [NATS.Connect], it has only the rights of
// the credentials in the options, or of none. It does not reconnect.
func (n *NATS) ConnectGuest(options ...nats.Option) (*nats.Conn, error) {
	if n.server != nil {
		return n.server.ConnectGuest(options...)
	}
	// The settings that reach the servers are named one by one, so that none that identifies the broker comes along.
	own := &n.conn.Opts
	reach := func(guest *nats.Options) error {
		guest.AllowReconnect = false
		guest.Timeout = own.Timeout
		guest.CustomDialer = own.CustomDialer
		guest.InProcessServer = own.InProcessServer
		guest.ProxyPath = own.ProxyPath
		guest.Secure = own.Secure
		guest.TLSHandshakeFirst = own.TLSHandshakeFirst
		guest.RootCAsCB = own.RootCAsCB
		if own.TLSConfig != nil {
			guest.TLSConfig = own.TLSConfig.Clone()
			guest.TLSConfig.Certificates = nil
			guest.TLSConfig.GetClientCertificate = nil
			guest.TLSConfig.ClientSessionCache = nil
		}
		return nil
	}
	// Servers leaves out the credentials that their URLs hold.
	return nats.Connect(strings.Join(n.conn.Servers(), ","), append([]nats.Option{reach}, options...)...)
}

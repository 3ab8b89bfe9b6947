package actors

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// ConnectGuest returns a client connection for somebody else. Unlike [Broker.Connect], it has only the rights of
// the credentials in the options, or of none. It does not reconnect.
func (b *Broker) ConnectGuest(options ...nats.Option) (*nats.Conn, error) {
	if b.clients != nil {
		return b.clients.ConnectGuest(options...)
	}
	// The settings that reach the servers are named one by one, so that none that identifies the broker comes along.
	own := &b.conn.Opts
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
	return nats.Connect(strings.Join(b.conn.Servers(), ","), append([]nats.Option{reach}, options...)...)
}

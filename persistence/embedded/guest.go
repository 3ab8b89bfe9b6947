package embedded

import (
	"errors"

	"github.com/nats-io/nats.go"
)

// ConnectGuest returns a connection that stays inside the process, and has only the rights of the credentials
// in the options, or of none. It does not reconnect.
func (s *Server) ConnectGuest(options ...nats.Option) (*nats.Conn, error) {
	// Inside the process there is no TLS, so nobody would be asked for one.
	if s.options.TLSVerify {
		return nil, errors.New("NATS asks each client for a certificate, which a guest cannot show")
	}
	defaults := []nats.Option{nats.InProcessServer(dialer{&s.nats}), nats.NoReconnect()}
	return nats.Connect("", append(defaults, options...)...)
}

package actors

import "github.com/nats-io/nats.go"

// URL returns the address at which clients connect. That of a [Fork] has its token in it.
func (b *Broker) URL() string { return b.process.Clients().URL() }

// Connect returns a client connection with the broker's own rights, unless the options give other
// credentials. To the built-in NATS it stays inside the process, and Stop closes it.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	return b.process.Clients().Connect(options...)
}

// ConnectGuest returns a client connection for somebody else. Unlike [Broker.Connect], it has only the rights of
// the credentials in the options, or of none. It does not reconnect.
func (b *Broker) ConnectGuest(options ...nats.Option) (*nats.Conn, error) {
	return b.process.Clients().ConnectGuest(options...)
}

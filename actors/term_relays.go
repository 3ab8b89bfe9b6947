package actors

import "github.com/parley/parley/actors/internal/edge/relay"

// startRelays runs a term's sources and sinks.
func (b *Broker) startRelays(t *term) *relay.Relay {
	config := &b.config
	return relay.Start(relay.Config{
		Conn: b.conn, Engine: t.engine, Broker: config.Broker, Limits: b.limits, Logger: config.Logger,
		History: config.History, Shared: config.shared(), Off: config.forked, PulledBytes: config.memory.Pulled,
	})
}

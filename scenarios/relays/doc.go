// Package relays tests where a broker meets NATS: sources and sinks on real streams, calls, an
// outside server, and an embedded one that asks for credentials.
package relays

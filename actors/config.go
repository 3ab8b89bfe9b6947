package actors

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Config describes a broker. Only DataDir is needed.
type Config struct {
	// DataDir holds all that the broker stores. It is made if absent, and locked while in use.
	DataDir string
	// Broker is its name in subjects, by default "main".
	Broker string

	// Listen is HOST:PORT for clients, by default 127.0.0.1:4222. Port 0 picks a free one. An
	// address that others can reach needs a NATSConfig that asks for credentials.
	Listen string
	// NATSConfig is the path of a configuration file for the clients' NATS server.
	NATSConfig string
	// Account is the one, of several in NATSConfig, in which the broker serves.
	Account string
	// NATS, if set, is a connection to a NATS of your own, on which the broker serves in place of
	// starting one. It should reconnect without limit. Stop leaves it open.
	NATS *nats.Conn

	// History is how far back the journal is kept for replay, by default 7 days, and HistoryBytes
	// the room that it may take, by default 4 GiB. What live state needs is kept regardless.
	History      time.Duration
	HistoryBytes uint64
	// MaxMemoryBytes is the size of state, as the broker reckons it, at which new work is refused.
	// It defaults to a quarter of the memory of the machine or container.
	MaxMemoryBytes uint64
	// MinFreeBytes is the free disk below which new work is refused, by default 1 GiB or, if that
	// is less, a tenth of the disk.
	MinFreeBytes uint64

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the system's.
	Clock Clock
}

func (c *Config) complete() error {
	c.Broker, c.Logger = cmp.Or(c.Broker, messages.DefaultBroker), cmp.Or(c.Logger, slog.Default())
	c.History, c.HistoryBytes = cmp.Or(c.History, time.Duration(messages.DefaultHistory)), cmp.Or(c.HistoryBytes, messages.DefaultHistoryBytes)
	if c.Clock == nil {
		c.Clock = systemClock{}
	}
	if c.MaxMemoryBytes == 0 {
		c.MaxMemoryBytes = machineMemory() / messages.DefaultMemoryShare
	}
	c.MaxMemoryBytes = min(c.MaxMemoryBytes, math.MaxInt/2)
	if refusal := messages.CheckBrokerName(c.Broker); refusal != nil {
		return errors.New(refusal.Message)
	}
	switch {
	case c.DataDir == "":
		return errors.New("the broker needs a data directory")
	case c.History < 0:
		return errors.New("the history cannot be shorter than nothing")
	case c.NATS != nil && c.Listen+c.NATSConfig+c.Account != "":
		return errors.New("a broker on an outside NATS starts none of its own, so it takes no address, configuration or account for one")
	}
	return nil
}

// machineMemory returns 0, which bounds nothing, if the system does not tell.
func machineMemory() uint64 {
	bytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	return bytes
}

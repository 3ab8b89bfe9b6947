package actors

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/parley/parley/actors/internal/host/hostclock"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/process"
	"github.com/parley/parley/actors/internal/process/outside"
	"github.com/parley/parley/messages"
)

// complete fills in the defaults, and checks the rest.
func (c *Config) complete() error {
	c.Broker = cmp.Or(c.Broker, messages.DefaultBroker)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.History = cmp.Or(c.History, time.Duration(messages.DefaultHistory))
	c.HistoryBytes = cmp.Or(c.HistoryBytes, messages.DefaultHistoryBytes)
	if c.Clock == nil {
		c.Clock = hostclock.New(hostclock.System{}, c.Logger)
	}
	c.memory = memory.Share(c.MaxMemoryBytes)
	if c.MaxMemoryBytes != 0 && c.MaxMemoryBytes < memory.MinBytes {
		c.Logger.Warn("the memory for caches and buffers is raised to the least that works",
			"given_bytes", c.MaxMemoryBytes, "used_bytes", memory.MinBytes)
	}
	return c.check()
}

func (c *Config) check() error {
	if refusal := messages.CheckBrokerName(c.Broker); refusal != nil {
		return errors.New(refusal.Message)
	}
	switch {
	case c.DataDir == "":
		return errors.New("the broker needs a data directory")
	case c.History < 0:
		return errors.New("the history cannot be shorter than nothing")
	case c.NATS != nil && c.Listen+c.NATSConfig+c.Account != "":
		return errors.New("a broker on an outside NATS starts none of its own, " +
			"so it takes no address, configuration or account for one")
	case c.Cluster != nil && c.Journal != nil:
		return errors.New("the journal is either on a cluster of Parley's nodes or outside, not both")
	case c.Journal != nil && c.Journal.Conn == nil:
		return errors.New("an outside journal needs a connection")
	case c.Journal != nil && c.Journal.Domain != "" && c.Journal.APIPrefix != "":
		return errors.New("an outside journal takes a JetStream domain or an API prefix, not both")
	case c.Cluster != nil:
		return c.Cluster.Check()
	}
	return nil
}

// forProcess hands on a config that is complete.
func (c *Config) forProcess() process.Config {
	config := process.Config{
		DataDir:       c.DataDir,
		Broker:        c.Broker,
		Listen:        c.Listen,
		NATSConfig:    c.NATSConfig,
		Account:       c.Account,
		NATS:          c.NATS,
		Cluster:       c.Cluster,
		Outside:       (*outside.Config)(c.Journal),
		Node:          c.node(),
		Restore:       c.Restore,
		History:       c.History,
		HistoryBytes:  c.HistoryBytes,
		MinFreeBytes:  c.MinFreeBytes,
		Memory:        c.memory,
		RowCacheBytes: c.rowCacheBytes(),
		Logger:        c.Logger,
		Clock:         c.Clock,
		Forked:        c.forked,
	}
	if manual, isManual := c.Clock.(*ManualClock); isManual {
		config.AdvanceClock = manual.Advance
	}
	return config
}

func (c *Config) node() string {
	switch {
	case c.Cluster != nil:
		return c.Cluster.Node
	case c.Journal != nil && c.Journal.Node != "":
		return c.Journal.Node
	}
	host, _ := os.Hostname() // Without it, the rest still helps.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

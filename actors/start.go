// Package actors starts and stops a Parley broker inside any Go program.
package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/actors/internal/gateway"
	"github.com/parley/parley/actors/internal/relay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Config describes a broker. Only DataDir is needed.
type Config struct {
	// DataDir holds all that the broker stores. It is made if absent, and locked while in use.
	DataDir string
	// Broker is its name in subjects, by default "main".
	Broker string
	// Listen is HOST:PORT for clients, by default 127.0.0.1:4222. Port 0 picks a free one.
	Listen string
	// NATSConfig is the path of a configuration file for the clients' NATS server.
	NATSConfig string
	// Account is the one, of several in NATSConfig, in which the broker serves.
	Account string
	// NATS, if set, is a connection to a NATS of your own, on which the broker serves in place of
	// starting one. It should reconnect without limit. Stop leaves it open.
	NATS *nats.Conn
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the system's.
	Clock Clock
}

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	core broker.Config
	// clients is nil on an outside NATS.
	clients *embedded.Server
	conn    *nats.Conn
	journal *persistence.Journal
	engine  *engine.Engine
	gateway *gateway.Gateway

	// closers undo the steps of Start, and run last first.
	closers []func() error
	stop    func() error
}

// Start rebuilds a broker's state from its journal, and returns when it takes requests. The
// context bounds only the start.
func Start(ctx context.Context, config Config) (*Broker, error) {
	config.Broker, config.Logger = cmp.Or(config.Broker, messages.DefaultBroker), cmp.Or(config.Logger, slog.Default())
	if config.Clock == nil {
		config.Clock = systemClock{}
	}
	if refusal := messages.CheckBrokerName(config.Broker); refusal != nil {
		return nil, errors.New(refusal.Message)
	}
	if config.DataDir == "" {
		return nil, errors.New("the broker needs a data directory")
	}
	b := &Broker{}
	b.stop = sync.OnceValue(func() (err error) {
		for _, closer := range slices.Backward(b.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	if err := b.start(ctx, config); err != nil {
		return nil, errors.Join(err, b.stop())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context, config Config) error {
	dir, err := embedded.Lock(config.DataDir)
	if err != nil {
		return err
	}
	b.closers = append(b.closers, dir.Unlock)
	if err := b.openClients(ctx, dir, config); err != nil {
		return err
	}
	conn := b.conn
	if err := b.openJournal(ctx, dir, config); err != nil {
		return err
	}

	limits := messages.Limits{PayloadBytes: int(min(conn.MaxPayload(), messages.MaxEntryBytes))}
	b.core = broker.Config{Name: config.Broker, Limits: limits, Logger: config.Logger}
	core, began := broker.New(b.core), time.Now()
	writer, err := b.journal.Lead(ctx, persistence.Cursor{}, func(record persistence.Record) error { return engine.Replay(core, record) })
	if err != nil {
		return fmt.Errorf("read the journal: %w", err)
	}
	b.closers = append(b.closers, writer.Close)
	core.Lead(uint64(writer.Epoch()))
	config.Logger.Info("state rebuilt", "broker", config.Broker, "position", core.Position(), "epoch", writer.Epoch(), "took", time.Since(began).Round(time.Millisecond))

	b.gateway = gateway.New(gateway.Config{Conn: conn, Broker: config.Broker, Limits: limits, Logger: config.Logger, Stats: &gateway.Stats{}})
	b.engine = engine.Start(engine.Config{
		Broker: core, Journal: writer, RecordBytes: b.journal.MaxRecordBytes(), Clock: config.Clock, Prepare: b.gateway.Prepare,
	})
	// The last replies must have reached the server before it stops. Without it they are lost anyway.
	b.onStop(func() { _ = conn.Flush() })
	b.closers = append(b.closers, b.engine.Stop)
	streams, err := jetstream.New(conn)
	if err != nil {
		return fmt.Errorf("connect to the clients' JetStream: %w", err)
	}
	relays := relay.Start(relay.Config{JetStream: streams, Engine: b.engine, Broker: config.Broker, Limits: limits, Logger: config.Logger})
	b.onStop(relays.Stop)
	b.onStop(b.gateway.Close)
	return b.gateway.Open(b.engine, relays)
}

func (b *Broker) openJournal(ctx context.Context, dir *embedded.Directory, config Config) error {
	server, err := embedded.StartJournal(dir, config.Logger)
	if err != nil {
		return err
	}
	b.onStop(server.Stop)
	conn, err := server.Connect()
	if err != nil {
		return fmt.Errorf("connect to the journal: %w", err)
	}
	stream, err := jetstream.New(conn)
	if err != nil {
		return fmt.Errorf("connect to the journal: %w", err)
	}
	b.journal, err = persistence.Open(ctx, persistence.Config{
		JetStream: stream, Broker: config.Broker, MarkFile: dir.Path(config.Broker + ".mark"), Logger: config.Logger,
	})
	return err
}

func (b *Broker) onStop(closer func()) {
	b.closers = append(b.closers, func() error { closer(); return nil })
}

// Done is closed when the broker answers no more: after Stop, or when it has halted on a fault,
// which Stop then returns.
func (b *Broker) Done() <-chan struct{} { return b.engine.Done() }

// Stop answers the requests that have been admitted, closes the stores and unlocks the data
// directory. Open transactions roll back, and count no attempt. Stopping again does nothing.
func (b *Broker) Stop() error { return b.stop() }

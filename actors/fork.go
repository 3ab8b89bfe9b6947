package actors

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence/embedded"
)

// ForkConfig describes a fork.
type ForkConfig struct {
	// Position is the last entry that it takes over.
	Position uint64
	// Time is where its clock starts. If it is zero or before the time of that entry, the clock starts there.
	Time time.Time
	// Listen is a loopback HOST:PORT for clients, by default with a free port.
	Listen string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Fork starts a scratch broker from one moment of a store, which it only reads, and not after it
// returns. The fork has its own NATS server and a temporary directory, which Stop removes.
//
// It holds the store's secrets, so it asks for a random token. [Broker.Connect] gives that, and
// [Broker.URL] has it in it, so keep that URL out of logs and command lines.
//
// Its sources, sinks and routes are off, and its clock moves only by [messages.VerbClockAdvance]. Locks and
// waiting receives go by real time, as the processes that have them do.
func Fork(ctx context.Context, from *store.Store, config ForkConfig) (*Broker, error) {
	config.Listen = cmp.Or(config.Listen, "127.0.0.1:0")
	// The token would cross the network in clear.
	if host, _, err := net.SplitHostPort(config.Listen); err == nil && !embedded.IsLoopback(host) {
		return nil, fmt.Errorf("a fork listens only on a loopback address, not on %s", config.Listen)
	}
	dir, err := embedded.NewScratch("", "parley-fork-")
	if err != nil {
		return nil, fmt.Errorf("make the fork's directory: %w", err)
	}
	natsConfig := filepath.Join(dir.Path, "nats.conf")
	authorization := fmt.Appendf(nil, "authorization { token: %q }\n", rand.Text())
	if err := os.WriteFile(natsConfig, authorization, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("write the fork's token: %w", err), dir.Remove())
	}
	data := filepath.Join(dir.Path, "data")
	now, err := from.Fork(ctx, data, config.Position, config.Time)
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	b, err := Start(ctx, Config{
		DataDir: data, Broker: from.Broker, Listen: config.Listen, NATSConfig: natsConfig, Logger: config.Logger,
		Clock: NewManualClock(now), forked: true,
	})
	if err != nil {
		return nil, errors.Join(err, dir.Remove())
	}
	b.process.AfterStop(dir.Remove)
	return b, nil
}

// Package store works on what a broker has stored: it backs it up, restores, verifies and repairs
// it, and opens it for reading.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/remote"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// quiet is for the parts whose troubles come back as errors or findings.
var quiet = slog.New(slog.DiscardHandler)

// Store is a broker's journal and snapshots, open for reading.
type Store struct {
	*persistence.Reader
	// Broker is the broker's name.
	Broker string
	// Progress, if set, hears now and then how far a long job has come.
	Progress func(done, total uint64)

	close func() error
}

// Connect opens the store of a running broker, which only has to serve bytes.
func Connect(admin *client.Admin, brokerName string) *Store {
	return &Store{Reader: persistence.NewReader(remote.Contents{Admin: admin}, "", quiet), Broker: brokerName}
}

// Open opens a backup file, or the data directory of a broker that is not running. The latter stays
// locked until Close.
func Open(ctx context.Context, path string) (*Store, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		return OpenFile(ctx, file)
	}
	dir, layout, err := lock(path)
	if err != nil {
		return nil, err
	}
	if err := layout.Finished(); err != nil {
		return nil, errors.Join(err, dir.Unlock())
	}
	s, err := openLocked(ctx, dir, layout.Broker)
	if err != nil {
		return nil, errors.Join(explainDiskFull(err, path), dir.Unlock())
	}
	s.readTailFrom(dir)
	stop := s.close
	s.close = func() error { return errors.Join(stop(), dir.Unlock()) }
	return s, nil
}

// lock takes a data directory that holds a whole journal.
func lock(path string) (*embedded.Directory, embedded.Layout, error) {
	layout, err := embedded.ReadLayout(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, layout, fmt.Errorf("%s is not a Parley data directory", path)
	case err != nil:
		return nil, layout, err
	case layout != embedded.Layout{Broker: layout.Broker, Unfinished: layout.Unfinished}:
		const rule = "%s is for %s, so its journal can be read only through the running broker"
		return nil, layout, fmt.Errorf(rule, path, layout)
	}
	dir, err := embedded.Lock(path)
	if err != nil {
		return nil, layout, err
	}
	// A restore or repair may have moved on before the lock was had.
	layout, err = embedded.ReadLayout(path)
	if err != nil {
		return nil, layout, errors.Join(err, dir.Unlock())
	}
	return dir, layout, nil
}

func openLocked(ctx context.Context, dir *embedded.Directory, brokerName string) (*Store, error) {
	// A stream that the server cannot open for lack of room would read as one that is gone.
	ctx, log, explain := watchDiskFull(ctx)
	server, err := embedded.InspectJournal(dir, log)
	if err != nil {
		return nil, explain(err)
	}
	s := &Store{Broker: brokerName}
	s.close = func() error {
		server.Stop()
		return nil
	}
	config, err := journalConfig(server, dir, brokerName)
	if err == nil {
		s.Reader, err = persistence.Inspect(ctx, config)
	}
	if err := explain(err); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func journalConfig(server *embedded.Server, dir *embedded.Directory, brokerName string) (persistence.Config, error) {
	streams, err := server.JetStream()
	return persistence.Config{JetStream: streams, Broker: brokerName, MarkFile: dir.MarkFile(), Logger: quiet}, err
}

// Close frees the store.
func (s *Store) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
}

// builder makes states in bounded memory, and tells Progress how much of so many bytes it has read.
// What outgrows the caches goes to a temporary folder in parent, by default the system's.
func (s *Store) builder(parent string, totalBytes uint64) rebuild.Builder {
	const cacheBytes = 128 << 20
	core := broker.Config{Name: s.Broker, Limits: messages.Limits{PayloadBytes: messages.MaxEntryBytes}, Logger: quiet}
	return rebuild.OnScratch(s.Metered(totalBytes, s.progress), core, parent, memory.CachesOf(cacheBytes))
}

// holding returns the store as one that keeps a running broker from trimming, until release.
func (s *Store) holding(ctx context.Context) (_ *Store, release func()) {
	contents, running := s.Contents.(remote.Contents)
	if !running {
		return s, func() {}
	}
	contents.Hold = true
	ctx, release = context.WithCancel(ctx)
	go func() {
		// Reads renew the hold too, but comparing large states can keep them apart for longer than it lasts.
		for ticks := time.Tick(messages.TrimHold / 3); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// If this fails, so does the next read, which reports it.
				_, _ = contents.Admin.Extent(ctx, messages.StoreQuery{Hold: true})
			}
		}
	}()
	return &Store{Reader: persistence.NewReader(contents, "", quiet), Broker: s.Broker, Progress: s.Progress}, release
}

func (s *Store) progress(done, total uint64) {
	if s.Progress != nil {
		s.Progress(done, total)
	}
}

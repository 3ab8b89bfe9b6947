// Package embedded runs NATS servers inside the process, on a locked data
// directory: one for clients, and a private one for the journal. They are
// separate so that clients cannot reach the journal, and a user's NATS
// configuration cannot weaken it.
//
// Both fsync every write before acknowledging it. Neither handles signals or
// ends the process.
//
// The package serves Parley itself, and its API may change in any release.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// readyTimeout bounds the wait for listeners. Recovering the store comes
	// before it, and takes as long as it needs.
	readyTimeout  = 10 * time.Second
	reconnectWait = 20 * time.Millisecond
)

// Server is a running NATS server. It is safe for concurrent use.
type Server struct {
	name    string
	options *server.Options
	// nats is replaced at each launch, which the in-process connections outlast.
	nats atomic.Pointer[server.Server]
	log  *slog.Logger
	// credentials is nil if the server asks for none.
	credentials nats.Option
	upkeep      *upkeep
	// files is nil unless the server is the journal's.
	files *journalFiles

	mutex       sync.Mutex
	connections []*nats.Conn
}

// start runs a server whose store is the folder called name.
func start(name string, options *server.Options, dir *Directory, log *slog.Logger) (*Server, error) {
	s := newServer(name, options, dir, log)
	if err := s.launch(options.Clone()); err != nil {
		return nil, err
	}
	return s, nil
}

func newServer(name string, options *server.Options, dir *Directory, log *slog.Logger) *Server {
	options.JetStream = true
	options.StoreDir = dir.Path(name)
	options.NoSigs = true
	s := &Server{name: name, options: options, log: cmp.Or(log, slog.Default()).With("nats", name)}
	s.upkeep = newUpkeep(s.log)
	if name == JournalFolder {
		s.files = newJournalFiles(s)
	}
	return s
}

// launch starts NATS, which writes to the options.
func (s *Server) launch(options *server.Options) error {
	if options.JetStream {
		if err := s.prepareStore(); err != nil {
			return err
		}
	}
	instance, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configure the NATS server for %s: %w", s.name, err)
	}
	logger := &natsLogger{log: s.log}
	instance.SetLogger(logger, false, false)
	instance.Start()
	err = logger.endStartup()
	if err == nil && !instance.ReadyForConnections(readyTimeout) {
		err = errors.New("it did not become ready")
	}
	if err != nil {
		shutDown(instance)
		return fmt.Errorf("start the NATS server for %s: %w", s.name, err)
	}
	first := s.nats.Swap(instance) == nil
	// A server that does not sync has its files synced when it has stopped.
	if first && options.SyncAlways {
		folders := &folderSyncer{root: s.store()}
		s.upkeep.repeat(upkeepInterval, "cannot sync the store's folders", folders.syncChanged)
	}
	return nil
}

// store returns the folder of the server's files.
func (s *Server) store() string { return s.options.StoreDir }

func (s *Server) prepareStore() error {
	if err := makeFolder(s.store()); err != nil {
		return fmt.Errorf("create the store for %s: %w", s.name, err)
	}
	if s.files != nil {
		if err := s.files.recover(); err != nil {
			return err
		}
	}
	return guardBlocks(s.store(), startBlocks)
}

func shutDown(instance *server.Server) {
	instance.Shutdown()
	instance.WaitForShutdown()
}

// Connect returns a connection that stays inside the process, and is closed by
// Stop at the latest. It has every right in its account, unless the options give
// other credentials.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	defaults := []nats.Option{
		nats.InProcessServer(dialer{&s.nats}),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectWait),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.log.Error("in-process connection", "error", err)
		}),
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	connection, err := nats.Connect("", append(append(defaults, options...), s.ownCredentials)...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	s.connections = append(slices.DeleteFunc(s.connections, (*nats.Conn).IsClosed), connection)
	return connection, nil
}

// JetStream is like [Server.Connect], for the server's streams.
func (s *Server) JetStream() (jetstream.JetStream, error) {
	connection, err := s.Connect()
	if err != nil {
		return nil, err
	}
	streams, err := jetstream.New(connection)
	if err != nil || s.files == nil {
		return streams, err
	}
	return localStreams{streams, s.files}, nil
}

// URL returns the address for clients, or "" if the server is not listening.
func (s *Server) URL() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	instance := s.nats.Load()
	if instance.Addr() == nil {
		return ""
	}
	return instance.ClientURL()
}

// URLWithToken is like [Server.URL], with the token that the server asks for.
func (s *Server) URLWithToken() string {
	return strings.Replace(s.URL(), "://", "://"+url.User(s.options.Authorization).String()+"@", 1)
}

// Stop closes the server and its connections, and returns when its store is
// closed. Stopping again does nothing.
func (s *Server) Stop() {
	s.upkeep.stop()
	if s.files != nil {
		s.files.finish()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, connection := range s.connections {
		connection.Close()
	}
	s.connections = nil
	shutDown(s.nats.Load())
}

func (s *Server) ownCredentials(o *nats.Options) error {
	if s.credentials == nil || o.User+o.Token+o.Nkey != "" {
		return nil
	}
	return s.credentials(o)
}

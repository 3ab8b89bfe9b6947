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
	"slices"
	"sync"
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
	nats *server.Server
	log  *slog.Logger
	// credentials is nil if the server asks for none.
	credentials nats.Option

	mutex       sync.Mutex
	connections []*nats.Conn
}

// start runs a server whose store is the folder called name.
func start(name string, options *server.Options, dir *Directory, log *slog.Logger) (*Server, error) {
	options.JetStream = true
	options.StoreDir = dir.Path(name)
	options.NoSigs = true
	if err := guardBlocks(options.StoreDir, startBlocks); err != nil {
		return nil, err
	}
	instance, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configure the NATS server for %s: %w", name, err)
	}
	s := &Server{nats: instance, log: cmp.Or(log, slog.Default()).With("nats", name)}
	logger := &natsLogger{log: s.log}
	instance.SetLogger(logger, false, false)
	instance.Start()
	err = logger.endStartup()
	if err == nil && !instance.ReadyForConnections(readyTimeout) {
		err = errors.New("it did not become ready")
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start the NATS server for %s: %w", name, err)
	}
	return s, nil
}

// Connect returns a connection that stays inside the process, and is closed by
// Stop at the latest. It has every right in its account, unless the options give
// other credentials.
func (s *Server) Connect(options ...nats.Option) (*nats.Conn, error) {
	defaults := []nats.Option{
		nats.InProcessServer(dialer{s.nats}),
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
	return jetstream.New(connection)
}

// URL returns the address for clients, or "" if the server is not listening.
func (s *Server) URL() string {
	if s.nats.Addr() == nil {
		return ""
	}
	return s.nats.ClientURL()
}

// Stop closes the server and its connections, and returns when its store is
// closed. Stopping again does nothing.
func (s *Server) Stop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, connection := range s.connections {
		connection.Close()
	}
	s.connections = nil
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

func (s *Server) ownCredentials(o *nats.Options) error {
	if s.credentials == nil || o.User+o.Token+o.Nkey != "" {
		return nil
	}
	return s.credentials(o)
}

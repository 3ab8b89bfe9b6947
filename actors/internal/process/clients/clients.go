// Package clients starts or joins the NATS that a broker's clients use, and looks after the broker's
// connection to it for as long as the process runs.
package clients

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// spoolFolder, in the data directory, holds the posts that wait to be stored.
const spoolFolder = "spool"

// Config describes the clients' NATS.
type Config struct {
	Broker string
	// Outside, if set, is a connection to a NATS of the user's own. Otherwise a server is started.
	Outside *nats.Conn
	// Listen, ConfigFile, Account and Cluster are for that server.
	Listen, ConfigFile, Account string
	Cluster                     *embedded.Cluster
	// TokenInURL has [NATS.URL] give the server's token.
	TokenInURL bool
	// Shared is set if another process may lead.
	Shared bool
	// UnreadBytes bounds the requests that wait in memory to be read.
	UnreadBytes int
	Dir         *embedded.Directory
	Logger      *slog.Logger

	// Behind reports whether requests come faster than they can even be spooled.
	Behind func() bool
	// MayOverflow reports whether requests that have yet to be read may go to the disk.
	MayOverflow func() bool
	// ConnectionChanged is called when the broker's connection is lost, comes back or closes.
	ConnectionChanged func(context.Context)
}

// NATS is the clients' NATS, as the broker sees it. It is safe for concurrent use.
type NATS struct {
	config Config
	// server is nil on an outside NATS.
	server *embedded.Server
	conn   *nats.Conn
	// maxPayload is that of the server which conn is on.
	maxPayload atomic.Int64
	lookout    *gateway.Lookout
	// permissions is nil on the built-in NATS.
	permissions *gateway.Permissions
	// peers is nil until a node has joined the others.
	peers atomic.Pointer[peers.Peers]
}

// Open connects the broker. What it starts is stopped by undo, even if it fails.
func Open(ctx context.Context, config Config, undo *cleanup.Stack) (*NATS, error) {
	n := &NATS{config: config}
	var err error
	if config.Outside != nil {
		err = n.joinOutside(ctx, undo)
	} else {
		err = n.startServer(undo)
	}
	if err != nil {
		return nil, err
	}
	if err := n.startLookout(undo); err != nil {
		return nil, err
	}
	undo.PushFunc(n.followConnection())
	return n, nil
}

func (n *NATS) startServer(undo *cleanup.Stack) (err error) {
	config := &n.config
	n.server, err = embedded.StartClients(embedded.ClientsConfig{
		Listen:      config.Listen,
		ConfigFile:  config.ConfigFile,
		Account:     config.Account,
		Dir:         config.Dir,
		Logger:      config.Logger,
		Cluster:     config.Cluster,
		ClusterName: messages.ClusterPrefix + config.Broker,
	})
	if err != nil {
		return err
	}
	undo.PushFunc(n.server.Stop)
	pacing := embedded.Pacing{Behind: config.Behind, NewSpool: n.newOverflow, MemoryBytes: config.UnreadBytes}
	n.conn, err = n.server.ConnectPaced(pacing, nats.Name("parley "+config.Broker))
	return err
}

func (n *NATS) newOverflow() embedded.Spool {
	return spool.New(spool.Config{Dir: n.SpoolDir(), HasRoom: n.config.MayOverflow})
}

func (n *NATS) joinOutside(ctx context.Context, undo *cleanup.Stack) error {
	n.conn = n.config.Outside
	permissions, stop, err := gateway.WatchPermissions(n.conn, n.config.Broker, n.config.Logger)
	if err != nil {
		return err
	}
	n.permissions = permissions
	undo.PushFunc(stop)
	if n.config.Shared {
		return nil
	}
	return checkNameIsFree(ctx, n.conn, n.config.Broker)
}

// checkNameIsFree keeps two brokers with different journals from both answering to one name.
func checkNameIsFree(ctx context.Context, conn *nats.Conn, name string) error {
	// Silence, rather than word from NATS that nobody listens, may only be someone watching.
	const patience = time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	subject := messages.Subjects(name).API(messages.VerbBatch, "parley")
	if _, err := conn.RequestWithContext(ctx, subject, nil); err == nil {
		return fmt.Errorf("a broker named %q already answers on this NATS: stop it, or choose another name", name)
	}
	return nil
}

// Conn returns the broker's own connection.
func (n *NATS) Conn() *nats.Conn { return n.conn }

// Server returns the built-in server, or nil on an outside NATS.
func (n *NATS) Server() *embedded.Server { return n.server }

// SpoolDir returns where posts wait to be stored.
func (n *NATS) SpoolDir() string { return n.config.Dir.Path(spoolFolder) }

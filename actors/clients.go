package actors

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// openClients connects the broker to the NATS that its clients use.
func (b *Broker) openClients(ctx context.Context) (err error) {
	config := &b.config
	if config.NATS != nil {
		return b.joinOutsideNATS(ctx)
	}
	b.clients, err = embedded.StartClients(embedded.ClientsConfig{
		Listen: config.Listen, ConfigFile: config.NATSConfig, Account: config.Account, Dir: b.dir, Logger: config.Logger,
		Cluster: config.Cluster, ClusterName: messages.ClusterPrefix + config.Broker,
	})
	if err != nil {
		return err
	}
	b.closers.call(b.clients.Stop)
	pacing := embedded.Pacing{Behind: b.isBehind, NewSpool: b.newOverflow, MemoryBytes: config.memory.Unread}
	b.conn, err = b.clients.ConnectPaced(pacing, nats.Name("parley "+config.Broker))
	if err != nil {
		return err
	}
	return b.startLookout()
}

// newOverflow returns a spool that uses the disk only during a term, before which its room is not known.
func (b *Broker) newOverflow() embedded.Spool {
	hasRoom := func() bool { return b.term.Load() != nil && b.spoolHasRoom() }
	return spool.New(spool.Config{Dir: b.dir.Path(spoolFolder), HasRoom: hasRoom})
}

func (b *Broker) joinOutsideNATS(ctx context.Context) error {
	b.conn = b.config.NATS
	if err := b.watchPermissions(); err != nil {
		return err
	}
	if !b.config.shared() {
		if err := checkAlone(ctx, b.conn, b.config.Broker); err != nil {
			return err
		}
	}
	return b.startLookout()
}

// checkAlone keeps two brokers with different journals from both answering to one name.
func checkAlone(ctx context.Context, conn *nats.Conn, name string) error {
	// Silence, rather than word from NATS that nobody listens, may only be someone watching.
	const patience = time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := conn.RequestWithContext(ctx, messages.Subjects(name).API(messages.VerbBatch, "parley"), nil); err == nil {
		return fmt.Errorf("a broker named %q already answers on this NATS: stop it, or choose another name", name)
	}
	return nil
}

// URL returns the address at which clients connect. That of a [Fork] has its token in it.
func (b *Broker) URL() string {
	if b.clients == nil {
		// NATS's own redaction leaves a token in.
		scheme, rest, _ := strings.Cut(b.conn.ConnectedUrl(), "://")
		if rest == "" {
			return ""
		}
		return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
	}
	if b.config.forked {
		return b.clients.URLWithToken()
	}
	return b.clients.URL()
}

// Connect returns a client connection with the broker's own rights, unless the options give other
// credentials. To the built-in NATS it stays inside the process, and Stop closes it.
func (b *Broker) Connect(options ...nats.Option) (*nats.Conn, error) {
	if b.clients != nil {
		return b.clients.Connect(options...)
	}
	settings := b.conn.Opts
	for _, option := range options {
		if err := option(&settings); err != nil {
			return nil, err
		}
	}
	return settings.Connect()
}

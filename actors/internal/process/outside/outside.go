// Package outside checks that a JetStream of the user's own is fit to hold a journal.
package outside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

const (
	// askTimeout bounds a question to the JetStream, which is asked again.
	askTimeout = 2 * time.Second
	// defaultReplicas is for a journal on a cluster.
	defaultReplicas = 3
)

// ErrOpen means that the broker's clients could read, change or delete the journal.
var ErrOpen = errors.New("the journal is open to the account of the broker's clients")

// Config has the fields of actors.OutsideJournal, which explains them.
type Config struct {
	Conn              *nats.Conn
	Domain, APIPrefix string
	System            *nats.Conn
	Replicas          int
	Node              string
	RiskUnsynced      bool
	RiskOpen          bool
}

func (c *Config) jetStream() (jetstream.JetStream, error) {
	switch {
	case c.Domain != "":
		return jetstream.NewWithDomain(c.Conn, c.Domain)
	case c.APIPrefix != "":
		return jetstream.NewWithAPIPrefix(c.Conn, c.APIPrefix)
	}
	return jetstream.New(c.Conn)
}

// JetStream is one that has passed the checks of [Connect].
type JetStream struct {
	API    jetstream.JetStream
	config *Config
}

// Connect checks what the connections alone can tell: the journal's, and the broker's to its clients.
func Connect(ctx context.Context, config *Config, clients *nats.Conn) (*JetStream, error) {
	conn := config.Conn
	if err := checkServer(conn.ConnectedServerName(), conn.ConnectedServerVersion(), conn.MaxPayload()); err != nil {
		return nil, err
	}
	if config.System == nil && !config.RiskUnsynced {
		return nil, fmt.Errorf("%w, without a connection to their system account", ErrUnchecked)
	}
	if !config.RiskOpen && (reaches(ctx, clients, conn) || reaches(ctx, conn, clients)) {
		return nil, ErrOpen
	}
	api, err := config.jetStream()
	if err != nil {
		return nil, err
	}
	return &JetStream{API: api, config: config}, nil
}

// reaches reports whether what one connection publishes can arrive at another.
func reaches(ctx context.Context, from, to *nats.Conn) bool {
	// Between servers, word of the subscription takes a moment.
	const tries, pause = 5, 50 * time.Millisecond
	inbox := to.NewInbox()
	arrivals, err := to.SubscribeSync(inbox)
	if err != nil {
		return false
	}
	defer func() { _ = arrivals.Unsubscribe() }()
	for try := 0; try < tries && ctx.Err() == nil; try++ {
		_ = from.Publish(inbox, nil) // What cannot be sent does not arrive.
		if _, err := arrivals.NextMsg(pause); err == nil {
			return true
		}
	}
	return false
}

// ChooseReplicas returns how many a journal that has yet to be made should have.
func (j *JetStream) ChooseReplicas(ctx context.Context) (int, error) {
	wanted := j.config.Replicas
	if wanted == 1 {
		return 1, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	clustered, err := persistence.IsClustered(ctx, j.API)
	switch {
	case err != nil:
		return 0, err
	case clustered:
		return cmp.Or(wanted, defaultReplicas), nil
	case wanted > 1:
		err = fmt.Errorf("the journal's server is in no cluster, so it cannot keep %d replicas", wanted)
		return 0, permanentError{err}
	}
	return 1, nil
}

// permanentError is one that trying again will not mend.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// IsPermanent reports whether an error comes from how the JetStream is set up, so that trying again will not mend it.
func IsPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}

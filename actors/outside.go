package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/mod/semver"

	"github.com/parley/parley/persistence"
)

// leastServerVersion is the oldest whose replication Parley has been tested on.
const leastServerVersion = "2.15.0"

var (
	// ErrJournalUnchecked means that it cannot be seen whether the journal's servers fsync.
	ErrJournalUnchecked = errors.New("cannot check that the journal's servers fsync every write")
	// ErrJournalOpen means that the broker's clients could read, change or delete the journal.
	ErrJournalOpen = errors.New("the journal is open to the account of the broker's clients")
)

func checkOutside(ctx context.Context, journal *OutsideJournal, clients *nats.Conn) error {
	conn := journal.Conn
	if err := checkServer(conn.ConnectedServerName(), conn.ConnectedServerVersion(), conn.MaxPayload()); err != nil {
		return err
	}
	if journal.Replicas > 1 && conn.ConnectedClusterName() == "" {
		return fmt.Errorf("the journal's server %s is in no cluster, so it cannot keep %d replicas", conn.ConnectedServerName(), journal.Replicas)
	}
	if err := checkSync(ctx, journal); err != nil && (!journal.RiskUnsynced || !errors.Is(err, ErrJournalUnchecked)) {
		return err
	}
	if !journal.RiskOpen && (reaches(ctx, clients, conn) || reaches(ctx, conn, clients)) {
		return ErrJournalOpen
	}
	return nil
}

func checkServer(name, version string, maxPayload int64) error {
	switch {
	case semver.Compare("v"+version, "v"+leastServerVersion) < 0:
		return fmt.Errorf("the journal's server %s is nats-server %s; it must be %s or later", name, version, leastServerVersion)
	case maxPayload < persistence.MaxMessageBytes:
		return fmt.Errorf("the journal's server %s has a max_payload of %d bytes; set it to 32MB", name, maxPayload)
	}
	return nil
}

// checkSync asks every server that is up, since the journal's replicas may move to any of them.
func checkSync(ctx context.Context, journal *OutsideJournal) error {
	if journal.System == nil {
		return fmt.Errorf("%w, without a connection to their system account", ErrJournalUnchecked)
	}
	inbox := journal.System.NewInbox()
	answers, err := journal.System.SubscribeSync(inbox)
	if err == nil {
		defer func() { _ = answers.Unsubscribe() }()
		err = journal.System.PublishRequest("$SYS.REQ.SERVER.PING.VARZ", inbox, nil)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	seen := false
	for err == nil {
		var answer *nats.Msg
		var reply server.ServerAPIVarzResponse
		if answer, err = answers.NextMsgWithContext(ctx); err != nil || json.Unmarshal(answer.Data, &reply) != nil || reply.Data == nil {
			continue
		}
		varz := reply.Data
		if seen = seen || varz.ID == journal.Conn.ConnectedServerId(); varz.JetStream.Config == nil {
			continue
		}
		if !varz.JetStream.Config.SyncAlways {
			return fmt.Errorf("the journal's server %s acknowledges writes before they are on disk; set jetstream { sync_interval: always }", varz.Name)
		}
		if err := checkServer(varz.Name, varz.Version, int64(varz.MaxPayload)); err != nil {
			return err
		}
	}
	if !seen {
		return fmt.Errorf("%w: the connection meant for their system account gets no answer from %s", ErrJournalUnchecked, journal.Conn.ConnectedServerName())
	}
	return nil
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

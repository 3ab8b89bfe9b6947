package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/mod/semver"

	"github.com/parley/parley/persistence"
)

// leastServerVersion is the oldest whose replication Parley has been tested on.
const leastServerVersion = "2.15.0"

// Nothing tells how many servers will answer, so every start waits out the first of these times. The second is
// for when the server that holds the journal has not answered by then.
const firstAnswerWait, secondAnswerWait = time.Second, 5 * time.Second

// ErrUnchecked means that it cannot be seen whether the journal's servers fsync.
var ErrUnchecked = errors.New("cannot check that the journal's servers fsync every write")

// serverReports are what the servers that a system account reaches say of themselves.
type serverReports []*server.Varz

// askServers returns those that answer in time. One that does not is missed by [serverReports.checkSeen].
func askServers(ctx context.Context, system *nats.Conn, wait time.Duration) (servers serverReports) {
	if system == nil {
		return nil
	}
	inbox := system.NewInbox()
	answers, err := system.SubscribeSync(inbox)
	if err != nil {
		return nil
	}
	defer func() { _ = answers.Unsubscribe() }()
	if system.PublishRequest("$SYS.REQ.SERVER.PING.VARZ", inbox, nil) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		answer, err := answers.NextMsgWithContext(ctx)
		if err != nil {
			return servers
		}
		var reply server.ServerAPIVarzResponse
		if json.Unmarshal(answer.Data, &reply) == nil && reply.Data != nil {
			servers = append(servers, reply.Data)
		}
	}
}

// checkSettings looks at every server of the journal's JetStream domain, since replicas may move to any.
func (s serverReports) checkSettings(domain string) error {
	for _, varz := range s {
		if !storesFor(varz, domain) {
			continue
		}
		if !varz.JetStream.Config.SyncAlways {
			return fmt.Errorf("the journal's server %s acknowledges writes before they are on disk; "+
				"set jetstream { sync_interval: always }", varz.Name)
		}
		if err := checkServer(varz.Name, varz.Version, int64(varz.MaxPayload)); err != nil {
			return err
		}
	}
	return nil
}

// checkSeen refuses reports that lack the server that holds the journal, as those of a leaf
// node's system account do.
func (s serverReports) checkSeen(holder, domain string, journal *nats.Conn) error {
	seen := slices.ContainsFunc(s, func(varz *server.Varz) bool {
		// Another installation may use the same names, so ids count as far as the connection knows them.
		nearby := varz.Name == journal.ConnectedServerName() ||
			varz.Cluster.Name != "" && varz.Cluster.Name == journal.ConnectedClusterName()
		return varz.Name == holder && storesFor(varz, domain) && (!nearby || s.has(journal.ConnectedServerId()))
	})
	if !seen {
		return fmt.Errorf("%w: the connection meant for their system account gets no answer from %s, which holds it",
			ErrUnchecked, holder)
	}
	return nil
}

func (s serverReports) has(id string) bool {
	return slices.ContainsFunc(s, func(varz *server.Varz) bool { return varz.ID == id })
}

func storesFor(varz *server.Varz, domain string) bool {
	return varz.JetStream.Config != nil && varz.JetStream.Config.Domain == domain
}

func checkServer(name, version string, maxPayload int64) error {
	switch {
	case semver.Compare("v"+version, "v"+leastServerVersion) < 0:
		return fmt.Errorf("the journal's server %s is nats-server %s; it must be %s or later",
			name, version, leastServerVersion)
	case maxPayload < persistence.MaxMessageBytes:
		return fmt.Errorf("the journal's server %s has a max_payload of %d bytes; set it to 32MB", name, maxPayload)
	}
	return nil
}

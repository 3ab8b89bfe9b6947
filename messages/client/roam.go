package client

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// roamAfter is how long a node may fail to bring an answer before another is tried.
const roamAfter = 2 * time.Second

// roamer moves a connection away from a node of a Parley cluster that is frozen or cut off from the
// others, which NATS would take minutes to notice, or never. On any other NATS it does nothing,
// since the connection's other traffic would suffer for each outage of the broker.
type roamer struct {
	// cluster is that of its broker's own nodes. Those of another are not at fault.
	cluster string

	mutex sync.Mutex
	// since is when the failures in a row began, and last the latest.
	since, last time.Time
}

func (r *roamer) answered() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.since = time.Time{}
}

func (r *roamer) unanswered(conn *nats.Conn) {
	now := time.Now()
	r.mutex.Lock()
	if r.since.IsZero() || now.Sub(r.last) > roamAfter {
		r.since = now
	}
	roam := now.Sub(r.since) > roamAfter
	r.last = now
	if roam {
		r.since = now
	}
	r.mutex.Unlock()
	if roam && conn.ConnectedClusterName() == r.cluster && len(conn.Servers()) > 1 {
		_ = conn.ForceReconnect() // It fails only if the connection is closed.
	}
}

// Package peers lets the processes of one broker hear of each other. What they hear only decides
// when a standby tries to lead: safety comes from the journal alone.
package peers

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/background"
	"github.com/parley/parley/messages"
)

const (
	// BeatInterval is the time between two beats of a node.
	BeatInterval = 100 * time.Millisecond
	// Silence is how long a node may go unheard before it counts as gone.
	Silence = time.Second
	// forgetAfter is when a silent node is no longer listed.
	forgetAfter = 24 * time.Hour
)

// Beat is what a node says of itself. Nodes of different releases exchange it.
type Beat struct {
	Node string            `json:"node"`
	Role messages.NodeRole `json:"role"`
	// Epoch, Sequence and Position tell how far it has come in the journal.
	Epoch    uint64 `json:"epoch"`
	Sequence uint64 `json:"sequence"`
	Position uint64 `json:"position"`
	// Snapshot is the sequence at which a leader's latest stands.
	Snapshot uint64 `json:"snapshot,omitzero"`
	// Successor is the node that should take over from Epoch, which this one has given up.
	Successor string `json:"successor,omitzero"`
	// FreeDisk is set if the node holds a replica.
	FreeDisk *uint64 `json:"free_disk,omitzero"`
	// Process tells a node's own beats from those of a namesake.
	Process string `json:"process"`
}

// Heard is a node's latest beat.
type Heard struct {
	Beat
	At time.Time
}

// Alive reports whether the node has been heard from lately.
func (h Heard) Alive() bool { return time.Since(h.At) < Silence }

// Peers is one node's view of the others. It is safe for concurrent use.
type Peers struct {
	conn             *nats.Conn
	subject, process string
	subscription     *nats.Subscription
	// News is signalled at a resignation or a new epoch. It has one reader.
	News chan struct{}

	mutex sync.Mutex
	heard map[string]Heard
}

// Join listens for the nodes of a broker, on the connection to its journal.
func Join(conn *nats.Conn, broker string) (_ *Peers, err error) {
	p := &Peers{conn: conn, subject: "$PARLEY.NODES." + broker, process: rand.Text(), News: make(chan struct{}, 1), heard: map[string]Heard{}}
	if p.subscription, err = conn.Subscribe(p.subject, p.hear); err != nil {
		return nil, fmt.Errorf("listen for other nodes: %w", err)
	}
	return p, nil
}

// Leave stops listening.
func (p *Peers) Leave() { _ = p.subscription.Unsubscribe() }

// Say sends a beat. One that is lost is made up for by the next.
func (p *Peers) Say(beat Beat) {
	beat.Process = p.process
	if data, err := json.Marshal(beat); err == nil && p.conn.IsConnected() {
		_ = p.conn.Publish(p.subject, data)
	}
}

func (p *Peers) hear(message *nats.Msg) {
	var beat Beat
	if json.Unmarshal(message.Data, &beat) != nil || beat.Process == p.process {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if before := p.heard[beat.Node]; before.Epoch != beat.Epoch || before.Role != beat.Role || before.Successor != beat.Successor {
		background.Signal(p.News)
		maps.DeleteFunc(p.heard, func(_ string, h Heard) bool { return time.Since(h.At) > forgetAfter })
	}
	p.heard[beat.Node] = Heard{beat, time.Now()}
}

// Others returns the latest beat of each other node, by name.
func (p *Peers) Others() []Heard {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.SortedFunc(maps.Values(p.heard), func(a, b Heard) int { return strings.Compare(a.Node, b.Node) })
}

// Leader returns the node that is heard to lead at this epoch or a later one.
func (p *Peers) Leader(epoch uint64) (leader Heard, found bool) {
	for _, other := range p.Others() {
		if other.Role == messages.NodeLeader && other.Epoch >= max(epoch, leader.Epoch) && other.Alive() {
			leader, found = other, true
		}
	}
	return leader, found
}

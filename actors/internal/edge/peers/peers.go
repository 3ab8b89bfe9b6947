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

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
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
	// FreeDisk is set if the node holds a replica that works, and Problem if that has failed.
	FreeDisk *uint64 `json:"free_disk,omitzero"`
	Problem  string  `json:"problem,omitzero"`
	// CatchingUp is set until every stream of that replica has been current since it was started.
	CatchingUp bool `json:"catching_up,omitzero"`
	// LowOnDisk is set if the node is short of room, and a majority is not.
	LowOnDisk bool `json:"low_on_disk,omitzero"`
	// Roster is that of the node's cluster, once it is known, and Empty is set until the node has seen a journal.
	Roster embedded.Roster `json:"roster,omitzero"`
	Empty  bool            `json:"empty,omitzero"`
	// Process tells a node's own beats from those of a namesake.
	Process string `json:"process"`
}

// FitToLead reports whether the node's disk lets it lead. One that is unfit leads only if no other can.
func (b Beat) FitToLead() bool { return b.Problem == "" && !b.LowOnDisk }

// Heard is a node's latest beat.
type Heard struct {
	Beat
	At time.Time
}

// Alive reports whether the node has been heard from lately.
func (h Heard) Alive() bool { return time.Since(h.At) < Silence }

// Names returns the names of some nodes.
func Names(nodes []Heard) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Node)
	}
	return names
}

// Peers is what one node knows of the others. It is safe for concurrent use.
type Peers struct {
	conn    *nats.Conn
	process string
	// Visitors have a subject of their own, so that no member takes one for the node whose name it bears.
	memberSubject, visitorSubject string
	subscriptions                 []*nats.Subscription
	// News is signalled at a resignation or a new epoch. It has one reader.
	News chan struct{}

	mutex sync.Mutex
	// heard has the members by name, and visitors are by process.
	heard, visitors map[string]Heard
}

// Join listens for the nodes of a broker, on the connection to its journal.
func Join(conn *nats.Conn, broker string) (*Peers, error) {
	p := &Peers{
		conn: conn, process: rand.Text(), News: make(chan struct{}, 1),
		memberSubject: "$PARLEY.NODES." + broker, visitorSubject: "$PARLEY.VISITORS." + broker,
		heard: map[string]Heard{}, visitors: map[string]Heard{},
	}
	return p, p.listen(p.memberSubject, p.hearMember)
}

// HearVisitors listens for the nodes that have yet to join, too.
func (p *Peers) HearVisitors() error { return p.listen(p.visitorSubject, p.hearVisitor) }

func (p *Peers) listen(subject string, hear func(Beat)) error {
	subscription, err := p.conn.Subscribe(subject, func(message *nats.Msg) {
		var beat Beat
		if json.Unmarshal(message.Data, &beat) == nil && beat.Process != p.process {
			hear(beat)
		}
	})
	if err != nil {
		return fmt.Errorf("listen for other nodes: %w", err)
	}
	p.subscriptions = append(p.subscriptions, subscription)
	return nil
}

// Leave stops listening.
func (p *Peers) Leave() {
	for _, subscription := range p.subscriptions {
		_ = subscription.Unsubscribe() // It fails only if the connection is closed.
	}
}

// Say sends a beat. One that is lost is made up for by the next.
func (p *Peers) Say(beat Beat) { p.send(p.memberSubject, beat) }

// SayAsVisitor is like Say, for a node that has yet to join.
func (p *Peers) SayAsVisitor(beat Beat) { p.send(p.visitorSubject, beat) }

func (p *Peers) send(subject string, beat Beat) {
	beat.Process = p.process
	if data, err := json.Marshal(beat); err == nil && p.conn.IsConnected() {
		_ = p.conn.Publish(subject, data)
	}
}

func (p *Peers) hearVisitor(beat Beat) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	maps.DeleteFunc(p.visitors, isGone)
	p.visitors[beat.Process] = Heard{beat, time.Now()}
}

func isGone(_ string, h Heard) bool { return !h.Alive() }

// Visitors returns the latest beat of each process that is waiting to join.
func (p *Peers) Visitors() []Heard {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	maps.DeleteFunc(p.visitors, isGone)
	return slices.Collect(maps.Values(p.visitors))
}

func (p *Peers) hearMember(beat Beat) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	before := p.heard[beat.Node]
	if before.Epoch != beat.Epoch || before.Role != beat.Role || before.Successor != beat.Successor {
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

// Living returns those of the others that are alive.
func (p *Peers) Living() []Heard {
	return slices.DeleteFunc(p.Others(), func(other Heard) bool { return !other.Alive() })
}

// Leader returns the node that is heard to lead at this epoch or a later one.
func (p *Peers) Leader(epoch uint64) (leader Heard, found bool) {
	for _, other := range p.Others() {
		if other.Role == messages.NodeLeader && other.Epoch >= max(epoch, leader.Epoch) && other.Alive() {
			leader = other
			found = true
		}
	}
	return leader, found
}

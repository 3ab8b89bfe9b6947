// Package node runs a process that shares its journal with others. It stands by, leads when no other
// does, and goes back to standing by when it loses the lead or hands it over.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/actors/internal/process/clients"
	"github.com/parley/parley/actors/internal/process/cluster"
	"github.com/parley/parley/actors/internal/process/erasure"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// admissionPatience is how long a start waits to learn whether its node may join. A node that joins
// later makes the clients that it has by then reconnect.
const admissionPatience = time.Second

// Config holds the parts of a node.
type Config struct {
	Name string
	Dir  *embedded.Directory
	// Leader is for the epochs in which it leads. A standby has the same journal, state and clients.
	Leader leader.Config
}

// Node is one of the processes of a broker. Open, Run and AwaitStart start it, in that order.
type Node struct {
	name    string
	logger  *slog.Logger
	clients *clients.NATS
	journal *journal.Link
	state   *localstate.Holder
	eraser  *erasure.Eraser
	current *leader.Current
	starter *leader.Starter
	peers   *peers.Peers
	member  *cluster.Member

	// standing is this node's beat while it does not lead.
	standing atomic.Pointer[peers.Beat]
	// started is closed when it first leads or stands by or, on a cluster, has joined.
	started     chan struct{}
	markStarted func()

	// These belong to the goroutine that runs it.
	damagedSince time.Time
	lastWarning  time.Time
}

// New returns a node that listens for the others, until undo is run.
func New(config Config, undo *cleanup.Stack) (*Node, error) {
	parts := config.Leader
	roster, err := config.Dir.Roster()
	if err != nil {
		return nil, err
	}
	others, err := peers.Join(parts.Journal.Conn(), parts.Broker)
	if err != nil {
		return nil, err
	}
	parts.Clients.WatchLeader(others)
	undo.PushFunc(others.Leave)
	n := &Node{
		name:    config.Name,
		logger:  parts.Logger,
		clients: parts.Clients,
		journal: parts.Journal,
		state:   parts.State,
		eraser:  parts.Eraser,
		current: parts.Current,
		peers:   others,
		started: make(chan struct{}),
	}
	n.starter = leader.NewStarter(parts, n)
	n.member = cluster.NewMember(cluster.Config{
		Node:          config.Name,
		Roster:        roster,
		ClientsServer: parts.Clients.Server(),
		Journal:       parts.Journal,
		Peers:         others,
		Dir:           config.Dir,
		Disk:          parts.Disk,
		Logger:        parts.Logger,
	})
	n.markStarted = sync.OnceFunc(func() { close(n.started) })
	n.standing.Store(&peers.Beat{Role: messages.NodeLoading})
	return n, nil
}

// Open has the node answer the others and send its beats, until undo is run.
func (n *Node) Open(undo *cleanup.Stack) error {
	stopErasures, err := n.peers.ServeErasures(n.eraseHere)
	if err != nil {
		return err
	}
	undo.PushFunc(stopErasures)
	if n.journal.IsClustered() {
		if err := n.peers.HearVisitors(); err != nil {
			return err
		}
	}
	undo.PushFunc(background.Spawn(context.Background(), func(ctx context.Context) {
		background.Every(ctx, peers.BeatInterval, n.beat)
	}))
	return nil
}

// AwaitStart returns when the node leads or stands by. That of a cluster waits only until it has joined,
// and for the others no more than a moment. The caller closes halted when Run has returned.
func (n *Node) AwaitStart(ctx context.Context, halted <-chan struct{}) error {
	var impatient <-chan time.Time
	if n.journal.IsClustered() {
		impatient = time.After(admissionPatience)
	}
	for {
		select {
		case <-impatient:
			// A node that has been admitted is starting its servers, and takes no clients meanwhile.
			if n.member.IsVisiting() {
				return nil
			}
		case <-n.started:
			return nil
		case <-halted:
			return errors.New("the broker could not start")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

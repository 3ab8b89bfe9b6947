package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const (
	retryPause = 100 * time.Millisecond
	// askTimeout bounds a question that a cluster drops while it elects.
	askTimeout = 500 * time.Millisecond
	// damagePatience is how long other replicas are tried before damage halts a node.
	damagePatience = 30 * time.Second
)

// node is a process that shares its journal: it stands by, leads when no other does, and goes back
// to standing by when it loses the lead.
type node struct {
	*Broker
	name  string
	peers *peers.Peers
	// standing is this node's beat while it does not lead.
	standing atomic.Pointer[peers.Beat]
	replicas atomic.Pointer[[]persistence.Replica]
	roster   atomic.Pointer[embedded.Roster]
	// visiting is set until a cluster's node has been admitted.
	visiting atomic.Bool
	// failure is nil while its stores work.
	failure atomic.Pointer[error]
	// caughtUp is set once its replica has been current since it was started.
	caughtUp atomic.Bool
	// settled is closed when it first leads or stands by or, on a cluster, has joined.
	settled chan struct{}
	settle  func()

	// These belong to the goroutine that runs it.
	damagedSince time.Time
	lastTrouble  time.Time
}

func (b *Broker) startNode(ctx context.Context) (err error) {
	n := &node{Broker: b, name: b.config.node(), settled: make(chan struct{})}
	n.settle = sync.OnceFunc(func() { close(n.settled) })
	n.standing.Store(&peers.Beat{Role: messages.NodeLoading})
	roster, err := b.dir.Roster()
	if err != nil {
		return err
	}
	n.roster.Store(&roster)
	n.peers, err = peers.Join(b.streams.JetStream.Conn(), b.config.Broker)
	if err != nil {
		return err
	}
	b.node = n
	b.watch.peers.Store(n.peers)
	b.closers.call(n.peers.Leave)
	stopErasures, err := n.peers.ServeErasures(b.eraseHere)
	if err != nil {
		return err
	}
	b.closers.call(stopErasures)
	var impatient <-chan time.Time
	if b.config.Cluster != nil {
		impatient = time.After(admissionPatience)
		n.visiting.Store(true)
		if err := n.peers.HearVisitors(); err != nil {
			return err
		}
	}
	b.closers.call(background.Spawn(context.Background(),
		func(ctx context.Context) { background.Every(ctx, peers.BeatInterval, n.beat) }))

	b.runUntilStopped(n.run)
	for {
		select {
		case <-impatient:
			// A node that has been admitted is starting its servers, and takes no clients meanwhile.
			if n.visiting.Load() {
				return nil
			}
		case <-n.settled:
			return nil
		case <-b.done:
			return errors.New("the broker could not start")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// run returns when it is told to stop, or with a fault that trying again will not mend.
func (n *node) run(ctx context.Context) error {
	if n.config.Cluster != nil {
		err := n.join(ctx)
		if errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return err
		}
		n.settle()
		stop := background.Spawn(ctx, n.tendStores, n.watchReplicas, n.forgetStrangers)
		defer stop()
	}
	for ctx.Err() == nil {
		state, err := n.load(ctx)
		var t *term
		if err == nil {
			t, err = n.standBy(ctx, state)
		}
		if t != nil {
			err = n.serve(ctx, t)
		}
		n.stand(func(beat *peers.Beat) { beat.Role = messages.NodeLoading })
		if state != nil {
			n.unload(state, err)
		}
		if fault := n.judge(ctx, err); fault != nil {
			return fault
		}
	}
	n.passReplica()
	return nil
}

// lastingError is one that trying again will not mend.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

// judge returns an error that must halt the node. After any other it pauses.
func (n *node) judge(ctx context.Context, err error) error {
	_, damaged := errors.AsType[*persistence.DamageError](err)
	_, lasting := errors.AsType[lastingError](err)
	switch {
	case err == nil, ctx.Err() != nil:
		return nil
	case lasting:
		return err
	case errors.Is(err, persistence.ErrUnknownFormat), errors.Is(err, broker.ErrUnknownEvent), errors.Is(err, persistence.ErrExists),
		errors.Is(err, errBadBackup), errors.Is(err, persistence.ErrUnfit):
		return err
	case damaged && n.damagedSince.IsZero():
		n.damagedSince = time.Now()
	case damaged && (time.Since(n.damagedSince) > damagePatience || n.streams.Replicas <= 1):
		return err
	}
	// A cluster that is starting or electing fails in many ways, for some seconds.
	n.warnOfWait("waiting for the journal", err)
	if journal := n.journal.Load(); damaged && journal != nil && time.Since(n.damagedSince) > time.Second {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		_ = journal.StepDown(asking) // The next read tells whether it helped.
		background.Pause(ctx, time.Second)
	}
	if diskstore.DiskFull(err) {
		background.Pause(ctx, fullDiskPause)
	}
	background.Pause(ctx, retryPause)
	return nil
}

func (n *node) warnOfWait(message string, cause error) {
	if time.Since(n.lastTrouble) > 5*time.Second {
		n.lastTrouble = time.Now()
		n.config.Logger.Warn(message, "node", n.name, "error", cause)
	}
}

// serve leads until the node stops, hands over or is superseded.
func (n *node) serve(ctx context.Context, t *term) error {
	epoch := uint64(t.writer.Epoch())
	n.config.Logger.Info("leading", "node", n.name, "epoch", epoch, "position", t.writer.Cursor().Position)
	n.beat()
	n.settle()
	for looks := time.Tick(healthInterval); ; {
		select {
		case <-looks:
			if successor, _ := n.chooseSuccessor(""); successor != "" && !n.fitToLead() {
				n.config.Logger.Warn("handing over, because of this node's disk", "node", n.name)
				return n.resign(t, successor)
			}
		case <-ctx.Done():
			n.passReplica()
			successor, _ := n.chooseSuccessor("")
			return n.resign(t, successor)
		case successor := <-t.handovers:
			return n.resign(t, successor)
		case <-t.engine.Done():
			return fmt.Errorf("the lead is lost: %w", t.end())
		case <-n.peers.News:
			// An idle leader appends nothing, so the journal would never tell it.
			if slices.ContainsFunc(n.peers.Others(), func(other peers.Heard) bool { return other.Epoch > epoch && other.Alive() }) {
				t.writer.Abandon()
				return errors.Join(errors.New("another node has taken the lead"), t.end())
			}
		}
	}
}

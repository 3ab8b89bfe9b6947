package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const (
	healthInterval = 500 * time.Millisecond
	// fullDiskBytes is the free room below which a node's disk counts as full, whether or not a write has failed yet.
	fullDiskBytes = 1 << 20
	// leastRecoveryBytes is room for the blocks that a replica writes as it starts to catch up.
	leastRecoveryBytes = 16 << 20
	// relaunchPause keeps a store that fails again and again from disturbing clients all the time.
	relaunchPause = 10 * time.Second
)

// servers returns those of a cluster's node.
func (n *node) servers() []*embedded.Server {
	if n.clients == nil {
		return []*embedded.Server{n.journalServer}
	}
	return []*embedded.Server{n.journalServer, n.clients}
}

// tendStores notices when this node's stores have failed, and starts them again when there is room.
func (n *node) tendStores(ctx context.Context) {
	var relaunched time.Time
	background.Every(ctx, healthInterval, func() {
		failure := n.storeFailure()
		if failure == nil && n.problem() == nil {
			// Without the journal there are no streams that could be behind.
			if !n.caughtUp.Load() && n.journal.Load() != nil {
				n.caughtUp.Store(n.journalServer.CaughtUp())
			}
			return
		}
		if free := n.ownFreeDisk(); free != nil && *free < n.roomToRecover() {
			n.fail(fmt.Errorf("the disk is full at %s; it rejoins by itself when %d MiB are free",
				n.dir.Path(), n.roomToRecover()>>20))
			return
		}
		if failure != nil {
			n.fail(failure)
		}
		if time.Since(relaunched) > relaunchPause {
			relaunched = time.Now()
			n.relaunch()
		}
	})
}

func (n *node) storeFailure() error {
	if n.diskIsFull() {
		return errors.New("the disk is full")
	}
	for _, server := range n.servers() {
		if failure := server.StoreFailure(); failure != nil {
			return failure
		}
	}
	return nil
}

func (n *node) diskIsFull() bool {
	free := n.ownFreeDisk()
	return free != nil && *free < fullDiskBytes
}

func (n *node) roomToRecover() uint64 { return max(n.minFree/2, leastRecoveryBytes) }

func (n *node) fail(cause error) {
	if n.failure.Swap(&cause) == nil {
		n.config.Logger.Error("this node's replica has failed", "node", n.name, "error", cause)
	}
}

// relaunch starts both servers anew, since a full disk can break a store without NATS telling.
func (n *node) relaunch() {
	n.caughtUp.Store(false)
	for _, server := range n.servers() {
		if err := server.Relaunch(); err != nil {
			n.fail(err)
			return
		}
	}
	n.failure.Store(nil)
	n.config.Logger.Info("this node's replica has started again", "node", n.name)
}

// problem tells why this node's replica has failed, if it has.
func (n *node) problem() error {
	if failure := n.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// describeHealth adds to a beat how this node's disk stands.
func (n *node) describeHealth(beat peers.Beat) peers.Beat {
	if problem := n.problem(); problem != nil {
		beat.Problem = messages.Clip(problem.Error(), messages.MaxReasonBytes)
		return beat
	}
	beat.CatchingUp = n.config.Cluster != nil && !n.caughtUp.Load()
	beat.FreeDisk = n.ownFreeDisk()
	if beat.FreeDisk != nil && *beat.FreeDisk < n.minFree {
		room, known := n.majorityRoom()
		beat.LowOnDisk = known && room >= n.minFree
	}
	return beat
}

func (n *node) fitToLead() bool { return n.describeHealth(peers.Beat{}).FitToLead() }

// majorityRoom returns the free disk that two working replicas have, which is what a commit takes.
func (n *node) majorityRoom() (bytes uint64, known bool) {
	var rooms []uint64
	if own := n.ownFreeDisk(); own != nil && n.problem() == nil {
		rooms = append(rooms, *own)
	}
	for _, other := range n.peers.Living() {
		if other.FreeDisk != nil {
			rooms = append(rooms, *other.FreeDisk)
		}
	}
	if len(rooms) == 0 {
		return 0, false
	}
	slices.Sort(rooms)
	return rooms[max(0, len(rooms)-2)], true
}

func (n *node) watchReplicas(ctx context.Context) {
	background.Every(ctx, time.Second, func() { n.lookAtReplicas(ctx) })
}

// lookAtReplicas keeps what status and the roster need, and spares the cluster the election that
// would follow if the disk under the leading replica filled.
func (n *node) lookAtReplicas(ctx context.Context) {
	if n.journal.Load() == nil {
		return
	}
	placement, _ := n.locate(ctx) // Without it, status says nothing of replicas.
	n.replicas.Store(&placement.Replicas)
	n.noteRoster(rosterOf(placement))
	lagging := slices.ContainsFunc(placement.Replicas, func(replica persistence.Replica) bool {
		return replica.State != persistence.ReplicaLeader && replica.State != persistence.ReplicaCurrent
	})
	if !lagging && !n.fitToLead() {
		n.passReplica()
	}
}

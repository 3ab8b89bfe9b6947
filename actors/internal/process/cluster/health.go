package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

const (
	// leastRecoveryBytes is space for the blocks that a replica writes as it starts to catch up.
	leastRecoveryBytes = 16 << 20
	// relaunchPause keeps a store that fails again and again from disturbing clients all the time.
	relaunchPause = 10 * time.Second
)

// tendStores notices when this node's stores have failed, and starts them again when there is room.
func (m *Member) tendStores(ctx context.Context) {
	var relaunched time.Time
	background.Every(ctx, HealthInterval, func() {
		failure := m.storeFailure()
		if failure == nil && m.Problem() == nil {
			// Without the journal there are no streams that could be behind.
			if !m.caughtUp.Load() && m.config.Journal.Journal() != nil {
				m.caughtUp.Store(m.config.Journal.Server().CaughtUp())
			}
			return
		}
		if free := m.config.Disk.FreeForJournal(); free != nil && *free < m.spaceToRecover() {
			m.fail(fmt.Errorf("the disk is full at %s; it rejoins by itself when %d MiB are free",
				m.config.Dir.Path(), m.spaceToRecover()>>20))
			return
		}
		if failure != nil {
			m.fail(failure)
		}
		if time.Since(relaunched) > relaunchPause {
			relaunched = time.Now()
			m.relaunch()
		}
	})
}

func (m *Member) storeFailure() error {
	if m.config.Disk.IsFull() {
		return errors.New("the disk is full")
	}
	for _, server := range m.servers() {
		if failure := server.StoreFailure(); failure != nil {
			return failure
		}
	}
	return nil
}

func (m *Member) spaceToRecover() uint64 { return max(m.config.Disk.MinFree()/2, leastRecoveryBytes) }

func (m *Member) fail(cause error) {
	if m.failure.Swap(&cause) == nil {
		m.config.Logger.Error("this node's replica has failed", "node", m.config.Node, "error", cause)
	}
}

// relaunch starts both servers anew, since a full disk can break a store without NATS telling.
func (m *Member) relaunch() {
	m.caughtUp.Store(false)
	for _, server := range m.servers() {
		if err := server.Relaunch(); err != nil {
			m.fail(err)
			return
		}
	}
	m.failure.Store(nil)
	m.config.Logger.Info("this node's replica has started again", "node", m.config.Node)
}

// Problem tells why this node's replica has failed, if it has.
func (m *Member) Problem() error {
	if failure := m.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// DescribeHealth adds to a beat how this node's disk stands.
func (m *Member) DescribeHealth(beat peers.Beat) peers.Beat {
	if problem := m.Problem(); problem != nil {
		beat.Problem = messages.Clip(problem.Error(), messages.MaxReasonBytes)
		return beat
	}
	beat.CatchingUp = m.config.Journal.IsClustered() && !m.caughtUp.Load()
	beat.FreeDisk = m.config.Disk.FreeForJournal()
	if beat.FreeDisk != nil && *beat.FreeDisk < m.config.Disk.MinFree() {
		free, known := m.MajorityFreeSpace()
		beat.LowOnDisk = known && free >= m.config.Disk.MinFree()
	}
	return beat
}

// FitToLead reports whether this node's disk lets it lead.
func (m *Member) FitToLead() bool { return m.DescribeHealth(peers.Beat{}).FitToLead() }

// MajorityFreeSpace returns the free disk that two working replicas have, which is what a commit takes.
func (m *Member) MajorityFreeSpace() (bytes uint64, known bool) {
	var spaces []uint64
	if own := m.config.Disk.FreeForJournal(); own != nil && m.Problem() == nil {
		spaces = append(spaces, *own)
	}
	for _, other := range m.config.Peers.Living() {
		if other.FreeDisk != nil {
			spaces = append(spaces, *other.FreeDisk)
		}
	}
	if len(spaces) == 0 {
		return 0, false
	}
	slices.Sort(spaces)
	return spaces[max(0, len(spaces)-2)], true
}

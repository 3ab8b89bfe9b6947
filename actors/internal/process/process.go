// Package process starts the parts of a broker in one process, in order, and stops them in reverse.
// Each part is a package below this one.
package process

import (
	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/actors/internal/process/clients"
	"github.com/parley/parley/actors/internal/process/clock"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/erasure"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/actors/internal/process/node"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Process is a running broker. It is safe for concurrent use.
type Process struct {
	config  Config
	dir     *embedded.Directory
	disk    *diskspace.Gauge
	clock   *clock.Clock
	clients *clients.NATS
	journal *journal.Link
	state   *localstate.Holder
	eraser  *erasure.Eraser
	// node is nil unless another process may lead.
	node    *node.Node
	current leader.Current
	stats   gateway.Stats

	done <-chan struct{}
	undo cleanup.Stack
	stop func() error
}

// Leader returns [leader.ErrNotLeading] while this process does not lead.
func (p *Process) Leader() (*leader.Leader, error) { return p.current.Require() }

// Clients returns the NATS that the broker's clients use.
func (p *Process) Clients() *clients.NATS { return p.clients }

// Journal returns nil while a node has yet to reach its cluster.
func (p *Process) Journal() *persistence.Reader { return p.journal.Reader() }

// OnErase has every trim call forget, and wait for it.
func (p *Process) OnErase(forget func()) { p.eraser.OnErase(forget) }

// ScratchDir returns the folder for copies of past states, which each start empties.
func (p *Process) ScratchDir() string { return p.dir.Path(embedded.ScratchFolder) }

// ScratchFits reports whether the disk has space for more such copies.
func (p *Process) ScratchFits() bool { return p.disk.FitsScratch(p.current.Reserve()) }

// Done is closed when the broker answers no more.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop undoes the start, and returns the fault that had halted the broker, if any. Stopping again does nothing more.
func (p *Process) Stop() error { return p.stop() }

// AfterStop has Stop call last at its very end. It must not be called at the same time as Stop.
func (p *Process) AfterStop(last func() error) { p.undo = append(cleanup.Stack{last}, p.undo...) }

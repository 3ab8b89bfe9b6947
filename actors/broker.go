// Package actors starts and stops a Parley broker inside any Go program.
package actors

import (
	"context"
	"net/http"

	"github.com/parley/parley/actors/internal/process"
)

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	process *process.Process
	// pastBytes is the memory for past states.
	pastBytes int
}

// Start loads a broker's state, and returns when it takes requests or stands
// by. A node of a cluster waits no more than a moment for the others; see [Broker.Ready]. If it
// turns out to be a stranger to them, it fails to start or, later, halts. The context bounds only
// the start. A journal that is damaged gives a [*persistence.DamageError].
func Start(ctx context.Context, config Config) (*Broker, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	started, err := process.Start(ctx, config.forProcess())
	if err != nil {
		return nil, err
	}
	return &Broker{process: started, pastBytes: config.memory.Past}, nil
}

// Done is closed when the broker answers no more: after Stop, or when it has halted on a fault,
// which Stop then returns.
func (b *Broker) Done() <-chan struct{} { return b.process.Done() }

// Stop answers the requests that have been admitted, hands over to a standby if there is one, closes
// the stores and unlocks the data directory. Open transactions roll back, and count no attempt.
// Stopping again does nothing.
func (b *Broker) Stop() error { return b.process.Stop() }

// Ready returns nil if a request that comes to this process will be answered: it leads, or it hears
// a leader. It passes while the broker is full, since it is its workers that make room.
func (b *Broker) Ready(ctx context.Context) error { return b.process.Ready(ctx) }

// Handler serves /metrics for Prometheus, /healthz, which fails once the broker has stopped, and
// /readyz, which passes while this process answers requests. Both fail while a node's replica has.
// It asks for no credentials.
func (b *Broker) Handler() http.Handler { return b.process.Handler() }

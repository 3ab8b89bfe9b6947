package parleytest

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/durable"
)

// ForgetAfterEveryStep has the workers that are started from now on throw away a durable function's memory after
// every step, as if each were followed by a crash. The test fails if the function then asks for something else
// than it did before. See [durable.Forgetting].
func (b *Broker) ForgetAfterEveryStep() { b.forgets = true }

func (b *Broker) workerContext(ctx context.Context) context.Context {
	if b.forgets {
		return durable.Forgetting(ctx)
	}
	return ctx
}

// nondeterminism returns the first such failure of a durable function, if any.
func (b *Broker) nondeterminism() error {
	if !b.forgets {
		return nil
	}
	for _, failure := range b.Failures() {
		if errors.Is(failure.Err, durable.ErrNotDeterministic) {
			return fmt.Errorf("service %q, run %q: %w", failure.Service, failure.Group, failure.Err)
		}
	}
	return nil
}

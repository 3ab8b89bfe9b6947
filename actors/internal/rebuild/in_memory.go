package rebuild

import (
	"context"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/persistence"
)

// Latest is [Builder.Latest] for a state in memory.
func Latest(ctx context.Context, reader *persistence.Reader, config broker.Config, history History) (*State, error) {
	return Builder{Reader: reader, Core: config}.Latest(ctx, history)
}

// From is [Builder.From] for a state in memory. After an error, the state has no broker.
func From(ctx context.Context, reader *persistence.Reader, config broker.Config, snapshot *persistence.Snapshot) (*State, error) {
	state, err := Builder{Reader: reader, Core: config}.From(ctx, snapshot)
	if err != nil {
		return &State{}, err
	}
	return state, nil
}

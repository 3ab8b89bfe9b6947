package client

import (
	"context"

	"github.com/parley/parley/messages"
)

// States returns a page of one broker's groups with their states, as [Reader.Groups] does, but with
// an operator's rights.
func (a *Admin) States(ctx context.Context, query messages.StatesQuery) (*messages.GroupStates, error) {
	return ask[messages.GroupStates](ctx, a, messages.VerbStates, query, reading)
}

package replay

import (
	"context"

	"github.com/parley/parley/messages"
)

// States returns a page of a service's groups with their states.
func (m *Moment) States(ctx context.Context, query messages.StatesQuery) (*messages.GroupStates, error) {
	return ask[messages.GroupStates](ctx, m, subject{service: query.Service}, messages.VerbStates, query.Service, query)
}

// Schedules returns a page of schedules, with the ticks that were next.
func (m *Moment) Schedules(ctx context.Context, query messages.SchedulesQuery) (*messages.Schedules, error) {
	return ask[messages.Schedules](ctx, m, wholeState, messages.VerbSchedules, "", query)
}

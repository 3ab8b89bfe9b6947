package client

import (
	"context"

	"github.com/parley/parley/messages"
)

// Schedules returns a page of schedules, with their next ticks.
func (a *Admin) Schedules(ctx context.Context, query messages.SchedulesQuery) (*messages.Schedules, error) {
	return ask[messages.Schedules](ctx, a, messages.VerbSchedules, query, reading)
}

// PauseSchedule stops a schedule's ticks. Those that fall while it is paused never fire.
func (a *Admin) PauseSchedule(ctx context.Context, request messages.ScheduleChoice) (*messages.Affected, error) {
	return ask[messages.Affected](ctx, a, messages.VerbSchedulePause, request, repeatable)
}

// ResumeSchedule lets a paused schedule tick again.
func (a *Admin) ResumeSchedule(ctx context.Context, request messages.ScheduleChoice) (*messages.Affected, error) {
	return ask[messages.Affected](ctx, a, messages.VerbScheduleResume, request, once)
}

// FireSchedule posts a schedule's message now, even if it is paused.
func (a *Admin) FireSchedule(ctx context.Context, request messages.ScheduleFire) (*messages.Affected, error) {
	return ask[messages.Affected](ctx, a, messages.VerbScheduleFire, request, once)
}

package client

import (
	"context"

	"github.com/parley/parley/messages"
)

// Schedules returns a page of schedules, with their next ticks.
func (a *Admin) Schedules(ctx context.Context, query messages.SchedulesQuery) (*messages.Schedules, error) {
	return askSchedule[messages.Schedules](ctx, a, query.Name, messages.VerbSchedules, query, reading)
}

// PauseSchedule stops a schedule's ticks. Those that fall while it is paused never fire.
func (a *Admin) PauseSchedule(ctx context.Context, request messages.ScheduleChoice) (*messages.Affected, error) {
	return askSchedule[messages.Affected](ctx, a, request.Name, messages.VerbSchedulePause, request, repeatable)
}

// ResumeSchedule lets a paused schedule tick again.
func (a *Admin) ResumeSchedule(ctx context.Context, request messages.ScheduleChoice) (*messages.Affected, error) {
	return askSchedule[messages.Affected](ctx, a, request.Name, messages.VerbScheduleResume, request, once)
}

// FireSchedule posts a schedule's message now, even if it is paused.
func (a *Admin) FireSchedule(ctx context.Context, request messages.ScheduleFire) (*messages.Affected, error) {
	return askSchedule[messages.Affected](ctx, a, request.Name, messages.VerbScheduleFire, request, once)
}

// askSchedule asks the broker that runs a schedule.
func askSchedule[Reply, Request any](ctx context.Context, a *Admin, name string, verb messages.Verb, request Request,
	kind effect,
) (*Reply, error) {
	runner, err := a.atSchedule(ctx, name)
	if err != nil {
		return nil, err
	}
	reply, err := ask[Reply](ctx, runner, verb, request, kind)
	return reply, place(a.Broker(), nil).blame(runner.Broker(), err)
}

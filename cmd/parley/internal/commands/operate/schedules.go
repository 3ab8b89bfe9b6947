package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type schedulesCommand struct {
	Name   input.NonEmpty `arg:"" optional:"" predictor:"schedule" help:"Only this one."`
	Ticks  int            `default:"3" placeholder:"N" help:"How many of the next ticks to show (default: 3)."`
	Paging cli.PageFlags  `embed:""`
}

func (*schedulesCommand) Help() string {
	return `Times are in each schedule's zone. LAST is the latest tick that has fired; one fired by hand does not count.

Example:

  parley schedules
  parley schedules monthly --ticks 12`
}

func (c *schedulesCommand) Validate() error {
	if c.Ticks < 1 || c.Ticks > messages.MaxListedTicks {
		return fmt.Errorf("--ticks must be from 1 to %d", messages.MaxListedTicks)
	}
	return nil
}

func (c *schedulesCommand) Run(ctx context.Context, g *cli.Globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Schedules, error) {
		return admin.Schedules(ctx, messages.SchedulesQuery{Name: string(c.Name), Ticks: c.Ticks, Page: page})
	}
	var missing []error
	askPage := func(ctx context.Context, page messages.Page) (*messages.Schedules, error) {
		list, err := cli.AskAdmin(ctx, g, fetch, page)
		if err == nil && c.Name == "" && !g.OneBroker {
			missing = append(missing, c.askRunners(ctx, g, list.Schedules))
		}
		return list, err
	}
	err := cli.ShowListing(ctx, g, c.Paging, "No schedules.", askPage, func(page *messages.Schedules) []string {
		if len(page.Schedules) == 0 {
			return nil
		}
		rows := [][]string{{"SCHEDULE", "WHEN", "ZONE", "TO", "MISSED", "LAST", "NEXT"}}
		for i := range page.Schedules {
			rows = append(rows, scheduleRows(&page.Schedules[i])...)
		}
		lines := display.Table(rows)
		isPaused := func(schedule messages.ScheduleStatus) bool { return schedule.Paused }
		if i := slices.IndexFunc(page.Schedules, isPaused); i >= 0 {
			name := page.Schedules[i].Name
			lines = append(lines, "", "Schedule "+messages.Quote(name)+" is paused.", adviseResuming(g, name))
		}
		return lines
	})
	return errors.Join(append(missing, err)...)
}

// askRunners replaces the schedules that run on other brokers, since only those know their ticks and pauses.
func (c *schedulesCommand) askRunners(ctx context.Context, g *cli.Globals, schedules []messages.ScheduleStatus) error {
	byRunner := map[string][]*messages.ScheduleStatus{}
	for i := range schedules {
		if runner := schedules[i].Broker; runner != "" && runner != g.Broker {
			byRunner[runner] = append(byRunner[runner], &schedules[i])
		}
	}
	replace := func(ctx context.Context, admin *client.Admin) error {
		for _, schedule := range byRunner[admin.Broker()] {
			found, err := admin.Schedules(ctx, messages.SchedulesQuery{Name: schedule.Name, Ticks: c.Ticks})
			if err != nil {
				return err
			}
			if len(found.Schedules) > 0 {
				*schedule = found.Schedules[0]
			}
		}
		return nil
	}
	return cli.MissingParts(cli.AskEach(g, slices.Sorted(maps.Keys(byRunner)), func(at *cli.Globals) (struct{}, error) {
		at.OneBroker = true
		return cli.Ask(ctx, at, func(ctx context.Context, conn *nats.Conn) (struct{}, error) {
			return struct{}{}, replace(ctx, client.NewAdmin(conn, at.ClientOptions()...))
		})
	}))
}

// scheduleRows has a row for each of the next ticks.
func scheduleRows(schedule *messages.ScheduleStatus) [][]string {
	when := schedule.Cron
	if when == "" {
		when = "every " + schedule.Every.String()
	}
	zone, err := time.LoadLocation(schedule.Zone)
	if err != nil {
		// The broker has newer zone data.
		zone = time.UTC
	}
	local := func(tick time.Time) string { return tick.In(zone).Format(time.RFC3339) }
	last := "-"
	if !schedule.LastTick.IsZero() {
		last = local(schedule.LastTick)
	}
	cells := []string{schedule.Name, strings.TrimSpace(when), schedule.Zone, schedule.To, string(schedule.Missed), last}
	switch {
	case schedule.Paused:
		return [][]string{append(cells, "paused")}
	case len(schedule.NextTicks) == 0:
		return [][]string{append(cells, "-")}
	}
	var rows [][]string
	for _, tick := range schedule.NextTicks {
		rows = append(rows, append(cells, local(tick)))
		cells = make([]string, len(cells))
	}
	return rows
}

func adviseResuming(g *cli.Globals, schedule string) string {
	return display.Step("Resume it", g.Suggest("schedule resume", schedule))
}

type scheduleCommand struct {
	Pause  schedulePauseCommand  `cmd:"" help:"Stop a schedule's ticks."`
	Resume scheduleResumeCommand `cmd:"" help:"Let a paused schedule tick again."`
	Fire   scheduleFireCommand   `cmd:"" help:"Post a schedule's message now."`
}

func (*scheduleCommand) Help() string {
	return `A schedule is declared with apply, and listed by schedules.

Example:

  parley schedule pause monthly
  parley schedule fire monthly
  parley schedule resume monthly`
}

type scheduleArgument struct {
	Name string `arg:"" predictor:"schedule" help:"The schedule."`
}

type schedulePauseCommand struct {
	Of scheduleArgument `embed:""`
}

func (*schedulePauseCommand) Help() string {
	return `Ticks that fall while it is paused never fire. It stays paused through restarts and apply.

Example:

  parley schedule pause monthly`
}

func (c *schedulePauseCommand) Run(ctx context.Context, g *cli.Globals) error {
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).PauseSchedule, messages.ScheduleChoice{Name: c.Of.Name})
	if err != nil {
		return err
	}
	outcome := "Paused schedule %s."
	if affected.Count == 0 {
		outcome = "Schedule %s is already paused."
	}
	return cli.Show(g, affected, fmt.Sprintf(outcome, c.Of.Name), adviseResuming(g, c.Of.Name))
}

type scheduleResumeCommand struct {
	Of scheduleArgument `embed:""`
}

func (*scheduleResumeCommand) Help() string {
	return `It goes on with its first tick after now.

Example:

  parley schedule resume monthly`
}

func (c *scheduleResumeCommand) Run(ctx context.Context, g *cli.Globals) error {
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).ResumeSchedule, messages.ScheduleChoice{Name: c.Of.Name})
	if err != nil {
		return err
	}
	outcome := "Resumed schedule %s."
	if affected.Count == 0 {
		outcome = "Schedule %s is not paused."
	}
	advice := display.Step("Its next ticks", g.Suggest("schedules", c.Of.Name))
	return cli.Show(g, affected, fmt.Sprintf(outcome, c.Of.Name), advice)
}

type scheduleFireCommand struct {
	Of  scheduleArgument `embed:""`
	For *input.FixedTime `placeholder:"TIME" help:"The tick that it stands for, in the header Parley-Scheduled (default: now)."`
}

func (*scheduleFireCommand) Help() string {
	return `Posts at once, even if the schedule is paused, and leaves its ticks as they are. Each run posts another
message.

Example:

  parley schedule fire monthly
  parley schedule fire monthly --for 2030-03-01T09:00:00+01:00`
}

func (c *scheduleFireCommand) Run(ctx context.Context, g *cli.Globals) error {
	request := messages.ScheduleFire{Name: c.Of.Name, At: (*time.Time)(c.For)}
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).FireSchedule, request)
	if err != nil {
		return err
	}
	return cli.Show(g, affected, fmt.Sprintf("Fired schedule %s at position %d.", c.Of.Name, affected.Position))
}

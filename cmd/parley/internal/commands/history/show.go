package history

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

type showCommand struct {
	Of     input.GroupArguments `embed:""`
	Moment stored.AtFlag        `embed:""`
	From   stored.Flag          `embed:""`
}

func (*showCommand) Help() string {
	return `Prints a group's state, timers, waiting messages, dialogs and records, as the journal has them. A
durable function's run is shown by its steps. Locks are not stored; parley why tells of those.

Example:

  parley show orders customer-7 --at -10m`
}

func (c *showCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.From.TurnTo(ctx, g, c.Of.Service, &c.Of.Group); err != nil {
		return err
	}
	readGroup := func(ctx context.Context, moment *replay.Moment) (*replay.Group, error) {
		return moment.Group(ctx, c.Of.Service, c.Of.Group)
	}
	group, err := stored.AskMoment(ctx, g, c.From, c.Moment.At, readGroup)
	if err != nil {
		return err
	}
	var lines display.Record
	lines.Add("at", stored.DescribePoint(group.Point))
	lines.Add("status", string(group.Summary.Status))
	if group.Run != nil {
		lines.Add("run", string(group.Run.State.Status))
	}
	if display.HasFailed(&group.Summary) {
		lines.AddReason("failure", display.Attempts(&group.Summary), group.Summary.Reason)
	}
	if expiry := group.Summary.StateExpiresAt; !expiry.IsZero() {
		lines.Add("expires", "its state, at "+display.Instant(expiry))
	}
	for _, side := range group.Dialogs {
		if !side.GoneAt.IsZero() {
			lines.Add("expires", fmt.Sprintf("its side of %s, at %s", side.Dialog, display.Instant(side.GoneAt)))
		}
	}
	for _, timer := range group.Timers {
		lines.Add("timer", fmt.Sprintf("%s, due at %s", messages.Quote(timer.Name), display.Instant(timer.Due)))
	}
	held := &messages.Delivery{
		Group:         group.Summary.Name,
		State:         group.State,
		Version:       group.Version,
		Messages:      group.Messages,
		MoreEndpoints: len(group.Dialogs) < group.Summary.Endpoints,
	}
	for _, side := range group.Dialogs {
		held.Endpoints = append(held.Endpoints, side.Endpoint)
	}
	lines = append(lines, "")
	lines = append(lines, display.Delivery(held)...)
	if more := group.Summary.Depth - len(group.Messages); more > 0 {
		lines = append(lines, display.Counted(more, "more message")+" waited behind these.")
	}
	lines = append(lines, describeRecords(group)...)
	return cli.Show(g, group, lines...)
}

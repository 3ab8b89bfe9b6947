package main

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

type showCommand struct {
	Of     groupArguments `embed:""`
	Moment atFlag         `embed:""`
	From   storeFlag      `embed:""`
}

func (*showCommand) Help() string {
	return `Prints a group's state, timers, waiting messages, dialogs and records, as the journal has them. A durable function's run is shown by its steps. Locks are not stored; parley why tells of those.

Example:

  parley show orders customer-7 --at -10m`
}

func (c *showCommand) Run(ctx context.Context, g *globals) error {
	if err := c.From.turnTo(ctx, g, c.Of.Service, &c.Of.Group); err != nil {
		return err
	}
	group, err := askMoment(ctx, g, c.From, c.Moment.At, func(ctx context.Context, moment *replay.Moment) (*replay.Group, error) {
		return moment.Group(ctx, c.Of.Service, c.Of.Group)
	})
	if err != nil {
		return err
	}
	var lines record
	lines.add("at", describePoint(group.Point))
	lines.add("status", string(group.Summary.Status))
	if failed(&group.Summary) {
		lines.addReason("failure", describeAttempts(&group.Summary), group.Summary.Reason)
	}
	if expiry := group.Summary.StateExpiresAt; !expiry.IsZero() {
		lines.add("expires", "its state, at "+instant(expiry))
	}
	for _, side := range group.Dialogs {
		if !side.GoneAt.IsZero() {
			lines.add("expires", fmt.Sprintf("its side of %s, at %s", side.Dialog, instant(side.GoneAt)))
		}
	}
	for _, timer := range group.Timers {
		lines.add("timer", fmt.Sprintf("%s, due at %s", messages.Quote(timer.Name), instant(timer.Due)))
	}
	held := &messages.Delivery{
		Group: group.Summary.Name, State: group.State, Version: group.Version, Messages: group.Messages, MoreEndpoints: len(group.Dialogs) < group.Summary.Endpoints,
	}
	for _, side := range group.Dialogs {
		held.Endpoints = append(held.Endpoints, side.Endpoint)
	}
	lines = append(append(lines, ""), describeDelivery(held)...)
	if more := group.Summary.Depth - len(group.Messages); more > 0 {
		lines = append(lines, counted(more, "more message")+" waited behind these.")
	}
	lines = append(lines, describeRecords(group)...)
	return show(g, group, lines...)
}

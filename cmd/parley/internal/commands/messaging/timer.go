package messaging

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
)

type timerCommand struct {
	Side   sideFlags          `embed:""`
	Handle input.NonEmpty     `placeholder:"HANDLE" help:"The one timer of this side of a dialog."`
	Group  input.NonEmpty     `and:"named" placeholder:"GROUP" predictor:"own-group" help:"A timer of this group."`
	Name   input.NonEmpty     `and:"named" placeholder:"NAME" help:"Which of the group's timers."`
	After  *messages.Duration `xor:"when" placeholder:"DURATION" help:"Fire after this long."`
	At     *input.FixedTime   `xor:"when" placeholder:"TIME" help:"Fire at this RFC 3339 time, or now if that has passed."`
	Cancel bool               `help:"Withdraw it, and its firing if that is not yet consumed."`
}

func (*timerCommand) Help() string {
	return `A timer puts one parley/timer message in the service's own queue. Setting it again replaces it.

Example:

  parley timer --as shop --handle order-1 --after 5m
  parley timer --as shop --group customer-7 --name renewal --at 2030-03-01T09:00:00+01:00
  parley timer --as shop --group customer-7 --name reminder --cancel`
}

func (c *timerCommand) Validate() error {
	switch {
	case (c.Handle == "") == (c.Group+c.Name == ""):
		return errors.New("give either --handle, or --group and --name")
	case c.Cancel == (c.After != nil || c.At != nil):
		return errors.New("give one of --after, --at and --cancel")
	}
	return nil
}

func (c *timerCommand) Run(ctx context.Context, g *cli.Globals) error {
	reply, err := c.Side.commit(ctx, g, messages.Op{
		Kind: messages.OpTimer, Handle: string(c.Handle), Group: string(c.Group), Name: string(c.Name),
		After: c.After, At: (*time.Time)(c.At), Cancel: c.Cancel,
	})
	switch {
	case err != nil:
		return err
	case c.Cancel:
		return cli.Show(g, reply, fmt.Sprintf("Cancelled the timer at position %d.", reply.Position))
	case c.At != nil:
		due := display.Moment(time.Time(*c.At))
		return cli.Show(g, reply, fmt.Sprintf("Set the timer for %s at position %d.", due, reply.Position))
	default:
		return cli.Show(g, reply, fmt.Sprintf("Set the timer to %s at position %d.", c.After, reply.Position))
	}
}

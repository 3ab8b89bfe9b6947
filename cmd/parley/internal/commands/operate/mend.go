package operate

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// stuckFlag chooses among the groups whose first message has failed.
type stuckFlag struct {
	Status messages.GroupStatus `enum:",parked,retrying" default:"" placeholder:"STATUS" help:"Groups that are parked (default) or retrying."`
}

// groupFlags pick groups of one service.
type groupFlags struct {
	Group  input.NonEmpty `xor:"all" placeholder:"GROUP" predictor:"group" help:"This group."`
	Prefix input.NonEmpty `placeholder:"TEXT" help:"Groups whose name starts with this."`
	Reason input.NonEmpty `placeholder:"TEXT" help:"Groups whose last failure contains this."`
	All    bool           `xor:"all" help:"All groups that the command applies to."`
	DryRun bool           `help:"Only show what would be affected."`
}

func (f *groupFlags) given() bool { return f.All || f.Group+f.Prefix+f.Reason != "" }

func (f *groupFlags) filter(service string) messages.GroupFilter {
	return messages.GroupFilter{
		Service: service,
		Group:   string(f.Group),
		Prefix:  string(f.Prefix),
		Reason:  string(f.Reason),
		All:     f.All,
		DryRun:  f.DryRun,
	}
}

type pauseCommand struct {
	Service string `arg:"" predictor:"service" help:"The service whose queue to stop."`
	Reason  string `placeholder:"TEXT" help:"Shown by status."`
}

func (*pauseCommand) Help() string {
	return `A paused queue takes messages in and delivers none. Lifetimes and timers keep running.

Example:

  parley pause orders --reason 'database upgrade'`
}

func (c *pauseCommand) Run(ctx context.Context, g *cli.Globals) error {
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).Pause, messages.Pause{Service: c.Service, Reason: c.Reason})
	if err != nil {
		return err
	}
	outcome := "Paused %s."
	if affected.Count == 0 {
		outcome = "%s is already paused."
	}
	advice := display.Step("Resume it", g.Suggest("resume", c.Service))
	return cli.Show(g, affected, fmt.Sprintf(outcome, c.Service), advice)
}

type resumeCommand struct {
	Service string     `arg:"" predictor:"service" help:"The service."`
	Groups  groupFlags `embed:""`
	Stuck   stuckFlag  `embed:""`
}

func (*resumeCommand) Help() string {
	return `With only a service, resumes its paused queue. With a filter or --all, gives parked groups a new round
of attempts, in the order in which they failed. With --status retrying, or for a group named with --group, it cuts a
retry delay short.

Example:

  parley resume orders
  parley resume orders --reason 'connection refused' --dry-run`
}

func (c *resumeCommand) Run(ctx context.Context, g *cli.Globals) error {
	request := messages.Resume{GroupFilter: c.Groups.filter(c.Service)}
	request.Status = c.Stuck.Status
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).Resume, request)
	switch {
	case err != nil:
		return err
	case c.Groups.given() || c.Stuck.Status != "":
		return showAffected(g, affected, c.Groups.DryRun, "resume", "Resumed", "group")
	case affected.Count == 0:
		advice := display.Step("Parked groups", g.Suggest("resume", c.Service, "--all"))
		return cli.Show(g, affected, c.Service+" is not paused.", advice)
	case affected.Count > 1 && !c.Groups.DryRun:
		return cli.Show(g, affected, fmt.Sprintf("Resumed %s on %d brokers.", c.Service, affected.Count))
	default:
		return showAffected(g, affected, c.Groups.DryRun, "resume", "Resumed", "queue")
	}
}

type unlockCommand struct {
	Service string         `arg:"" predictor:"service" help:"The service."`
	Groups  groupFlags     `embed:""`
	Client  input.NonEmpty `placeholder:"TEXT" help:"Groups whose holder's name contains this."`
}

func (*unlockCommand) Help() string {
	return `Ends the transactions that hold the groups. Their messages come again, with no attempt counted, and the
holders' commits are refused.

Example:

  parley unlock orders --group customer-7
  parley unlock orders --client worker-3 --dry-run`
}

func (c *unlockCommand) Validate() error {
	if !c.Groups.given() && c.Client == "" {
		return errors.New("say which groups: give --group, --prefix, --reason, --client or --all")
	}
	return nil
}

func (c *unlockCommand) Run(ctx context.Context, g *cli.Globals) error {
	request := messages.Unlock{GroupFilter: c.Groups.filter(c.Service), Client: string(c.Client)}
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).Unlock, request)
	if err != nil {
		return err
	}
	return showAffected(g, affected, c.Groups.DryRun, "unlock", "Unlocked", "group")
}

type skipCommand struct {
	Service string         `arg:"" optional:"" predictor:"service" help:"The service."`
	Sink    input.NonEmpty `placeholder:"SUBJECT" help:"In place of a service: the first message that waits under this sink or, with --all, each."`
	Route   input.NonEmpty `placeholder:"BROKER" help:"In place of a service, with --all: give up on this broker. What waits for it becomes dead letters, and the dialogs with it fail."`
	Groups  groupFlags     `embed:""`
	Stuck   stuckFlag      `embed:""`
	Message input.NonEmpty `placeholder:"ID" help:"With --group or --sink: only if the message with this id is still the first."`
}

func (*skipCommand) Help() string {
	return `Makes the first message of parked groups, or with --status of retrying ones, a dead letter, so that the
rest flow. A group named with --group may also be retrying or ready; name the message too, as parley why does, since
a worker may get past it meanwhile.

Example:

  parley skip orders --group customer-7 --message 5d1c07a9e3b2f648-12
  parley skip orders --reason 'unknown sku' --dry-run
  parley skip orders --status retrying --reason 'card declined'
  parley skip --sink 'events.>'
  parley skip --route shop7 --all --dry-run`
}

func (c *skipCommand) Validate() error {
	switch {
	case c.Route != "":
		return c.validateRoute()
	case (c.Service == "") == (c.Sink == ""):
		return errors.New("give either a service or --sink")
	case c.Sink != "" && (c.Groups.Group+c.Groups.Prefix+c.Groups.Reason != "" || c.Stuck.Status != ""):
		return errors.New("--sink goes only with --message or --all, and --dry-run")
	case c.Message != "" && c.Groups.Group+c.Sink == "":
		return errors.New("--message goes only with --group or --sink")
	case c.Sink == "" && !c.Groups.given() && c.Stuck.Status == "":
		return errors.New("say which groups: give --group, --prefix, --reason, --status or --all")
	}
	return nil
}

func (c *skipCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.Route != "" {
		return c.giveUpRoute(ctx, g)
	}
	request := messages.Skip{GroupFilter: c.Groups.filter(c.Service), Message: string(c.Message), Sink: string(c.Sink)}
	if c.Sink != "" {
		affected, err := cli.AskAdmin(ctx, g, (*client.Admin).Skip, request)
		if err != nil {
			return err
		}
		advice := "Dead letters: " + g.Suggest("dead list", "", "--cause skipped")
		return showAffected(g, affected, c.Groups.DryRun, "skip", "Skipped", "message", advice)
	}
	request.Status = c.Stuck.Status
	skip := func(ctx context.Context, admin *client.Admin, page messages.Page) (*messages.Affected, error) {
		request.Page = page
		return admin.Skip(ctx, request)
	}
	job := bulkJob{verb: "skip", done: "Skipped the first message of", noun: "group", dryRun: c.Groups.DryRun}
	// No cause is named: skipping a dialog's error ends its side, and what waited there dies as unread.
	return job.runAndShow(ctx, g, adminPages(g, skip), adviseOnLetters(g, c.Service, c.Groups.Group))
}

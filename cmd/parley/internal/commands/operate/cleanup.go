package operate

import (
	"context"
	"errors"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type endCommand struct {
	Service string            `arg:"" predictor:"service" help:"The service whose sides to end."`
	Filter  input.DialogFlags `embed:""`
	All     bool              `help:"All of the service's dialogs, and the posts that wait for it."`
	Ending  input.EndingFlags `embed:""`
	DryRun  bool              `help:"Only show what would be affected."`
}

func (*endCommand) Help() string {
	return `Ends the service's side of each dialog that parley dialogs lists with the same filters, as the service
itself would. It passes over those in groups that a transaction holds, and tells how many.

Example:

  parley end shop --half-ended --older-than 7d --dry-run
  parley end orders --peer shop --code 503 --error 'cancelled by an operator'`
}

func (c *endCommand) Validate() error {
	if !c.All && c.Filter == (input.DialogFlags{}) {
		return errors.New("say which dialogs: give a filter such as --peer or --half-ended, or --all")
	}
	return nil
}

func (c *endCommand) Run(ctx context.Context, g *cli.Globals) error {
	end := func(ctx context.Context, admin *client.Admin, page messages.Page) (*messages.Affected, error) {
		return admin.End(ctx, messages.EndDialogs{
			DialogsQuery: c.Filter.Query(c.Service, page), All: c.All, DryRun: c.DryRun,
			Error: c.Ending.Fault(), Cleanup: c.Ending.Cleanup, Discard: c.Ending.Discard,
		})
	}
	var advice []string
	if !c.Ending.Discard {
		advice = append(advice, adviseOnLetters(g, c.Service, c.Filter.Group))
	}
	job := bulkJob{verb: "end", done: "Ended", noun: "dialog", dryRun: c.DryRun}
	job.isNamed = c.Filter.Group+c.Filter.Dialog != ""
	return job.runAndShow(ctx, g, adminPages(g, end), advice...)
}

type removeCommand struct {
	Service string            `arg:"" predictor:"service" help:"The service whose groups to remove."`
	Groups  groupFlags        `embed:""`
	Status  input.StatusFlag  `embed:""`
	IdleFor messages.Duration `placeholder:"DURATION" help:"Groups in which nothing has changed for this long, with no timer to come and, without --status, no waiting message."`
	Discard bool              `help:"Drop their waiting messages, which otherwise become dead letters."`
}

func (*removeCommand) Help() string {
	return `Removes groups whole: their state, their timers and their dialogs, whose other sides get an error. It
passes over groups that a transaction holds, and tells how many.

Example:

  parley remove subs --idle-for 90d --dry-run
  parley remove subs --prefix test- --discard`
}

func (c *removeCommand) Validate() error {
	if !c.Groups.given() && c.Status.Status == "" && c.IdleFor == 0 {
		return errors.New("say which groups: give --group, --prefix, --reason, --status, --idle-for or --all")
	}
	return nil
}

func (c *removeCommand) Run(ctx context.Context, g *cli.Globals) error {
	request := messages.RemoveGroups{GroupFilter: c.Groups.filter(c.Service), IdleFor: c.IdleFor, Discard: c.Discard}
	request.Status = c.Status.Status
	remove := func(ctx context.Context, admin *client.Admin, page messages.Page) (*messages.Affected, error) {
		request.Page = page
		return admin.Remove(ctx, request)
	}
	var advice []string
	if !c.Discard {
		advice = append(advice, adviseOnLetters(g, c.Service, c.Groups.Group))
	}
	job := bulkJob{verb: "remove", done: "Removed", noun: "group", dryRun: c.Groups.DryRun}
	job.isNamed = c.Groups.Group != ""
	return job.runAndShow(ctx, g, adminPages(g, remove), advice...)
}

package inspect

import (
	"context"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

type peekCommand struct {
	Service string         `arg:"" predictor:"service" help:"The service whose queue to show."`
	Group   input.NonEmpty `placeholder:"GROUP" predictor:"group" help:"Only this group, also if it has no messages."`
	Paging  cli.PageFlags  `embed:""`
}

func (*peekCommand) Help() string {
	return `Shows waiting messages group by group, each in the order of delivery. It locks and consumes nothing.

Example:

  parley peek orders --group customer-7 --limit 1`
}

func (c *peekCommand) Run(ctx context.Context, g *cli.Globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Peeked, error) {
		return admin.Peek(ctx, messages.PeekQuery{Service: c.Service, Group: string(c.Group), Page: page})
	}
	return cli.ShowPages(ctx, g, c.Paging, "No messages.", fetch, func(page *messages.Peeked) (lines []string) {
		for _, group := range page.Groups {
			if group.TooLarge {
				finding := fmt.Sprintf("Group %s has a message or state that %s.",
					messages.Quote(group.Group), display.BeyondPayload)
				advice := display.Step("See it whole", g.SuggestAbout("show", c.Service, group.Group))
				lines = append(lines, finding, advice, "")
				continue
			}
			delivery := &messages.Delivery{
				Group:    group.Group,
				State:    group.State,
				Version:  group.Version,
				Messages: group.Messages,
			}
			lines = append(lines, display.Delivery(delivery)...)
			summary := &messages.Group{Name: group.Group, Status: group.Status}
			// A later page may start in the middle of a group.
			if len(group.Messages) > 0 && group.Offset == 0 {
				summary.Message = group.Messages[0].ID
			}
			_, isRun := runs.ParseState(group.State)
			maySkip := summary.Message != "" && !isRun
			if advice := adviseOnGroup(g, c.Service, summary, maySkip); advice != nil {
				lines = append(lines, advice...)
				lines = append(lines, "")
			}
		}
		return lines
	})
}

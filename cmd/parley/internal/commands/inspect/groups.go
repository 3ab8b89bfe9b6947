package inspect

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

type groupsCommand struct {
	Service string           `arg:"" predictor:"service" help:"The service whose groups to list."`
	Status  input.StatusFlag `embed:""`
	Prefix  string           `placeholder:"TEXT" help:"Only those whose name starts with this."`
	Paging  cli.PageFlags    `embed:""`
}

func (*groupsCommand) Help() string {
	return `DEADLINE is when the group's next lifetime, timer or TTL falls due. DETAIL tells who holds it, which
limit it waits for, or why its first message failed. To see states, or to find groups by an index, use read groups.

Example:

  parley groups orders --status parked`
}

func (c *groupsCommand) Run(ctx context.Context, g *cli.Globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Groups, error) {
		query := messages.GroupsQuery{Service: c.Service, Status: c.Status.Status, Prefix: c.Prefix, Page: page}
		return admin.Groups(ctx, query)
	}
	return cli.ShowPages(ctx, g, c.Paging, "No groups.", fetch, func(page *messages.Groups) []string {
		header := []string{"GROUP", "STATUS", "DEPTH", "OLDEST", "ENDPOINTS", "DEADLINE", "DETAIL"}
		lines := display.TableOf(page.Groups, header, func(group *messages.Group) []string {
			return []string{
				group.Name, string(group.Status), strconv.Itoa(group.Depth),
				display.Waited(group.Depth, group.OldestWait), strconv.Itoa(group.Endpoints),
				display.Moment(group.Deadline), groupDetail(group),
			}
		})
		if g.JSON {
			return lines // No advice is printed, and it may cost a request.
		}
		heldUp := []messages.GroupStatus{messages.GroupParked, messages.GroupRetrying, messages.GroupStatusLocked}
		for _, status := range heldUp {
			hasStatus := func(group messages.Group) bool { return group.Status == status }
			if i := slices.IndexFunc(page.Groups, hasStatus); i >= 0 {
				group := &page.Groups[i]
				maySkip := group.Message != "" && !c.isRun(ctx, g, group.Name)
				lines = append(lines, "")
				lines = append(lines, adviseOnGroup(g, c.Service, group, maySkip)...)
			}
		}
		return lines
	})
}

// isRun only decides on advice, so a failure, as for a user with no right to peek, counts as no.
func (c *groupsCommand) isRun(ctx context.Context, g *cli.Globals, group string) bool {
	query := messages.PeekQuery{Service: c.Service, Group: group, Page: messages.Page{Limit: 1}}
	peeked, err := cli.AskAdmin(ctx, g, (*client.Admin).Peek, query)
	if err != nil || len(peeked.Groups) == 0 {
		return false
	}
	_, isRun := runs.ParseState(peeked.Groups[0].State)
	return isRun
}

func groupDetail(group *messages.Group) string {
	switch {
	case group.Status == messages.GroupStatusLocked:
		return fmt.Sprintf("held until %s by %s", display.Moment(group.LockedUntil), messages.Quote(group.LockedBy))
	case group.Status == messages.GroupLimited && group.RetryAt.IsZero():
		return "limit of " + group.Limit
	case group.Status == messages.GroupLimited:
		return fmt.Sprintf("until %s, limit of %s", display.Instant(group.RetryAt), group.Limit)
	case display.HasFailed(group):
		return display.Attempts(group) + display.Headline(group.Reason)
	case group.Releases > 0:
		return "let go " + display.Counted(group.Releases, "time") + ": " + display.Headline(group.ReleaseReason)
	case group.Status == messages.GroupRetrying:
		return "let go until " + display.Moment(group.RetryAt)
	default:
		return ""
	}
}

// adviseOnGroup names the commands that mend a group, if its status calls for any. The message of a durable
// function's run may not be skipped, since it may be all that would wake the run.
func adviseOnGroup(g *cli.Globals, service string, group *messages.Group, maySkip bool) []string {
	command := func(verb string, flags ...string) string {
		return g.Suggest(verb, service, append([]string{shell.Flag("--group", group.Name)}, flags...)...)
	}
	heading := fmt.Sprintf("Group %s is %s.", messages.Quote(group.Name), group.Status)
	switch group.Status {
	case messages.GroupStatusLocked:
		return []string{heading, display.Step("If it is stuck", command("unlock"))}
	case messages.GroupParked, messages.GroupRetrying:
		lines := []string{
			heading,
			display.Step("Its messages", command("peek")),
			display.Step("Try again now", command("resume")),
		}
		if maySkip {
			skip := command("skip", shell.Flag("--message", group.Message))
			lines = append(lines, display.Step("Skip the first", skip))
		}
		return lines
	default:
		return nil
	}
}

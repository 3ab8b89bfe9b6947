package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// statusFlag picks groups by their status.
type statusFlag struct {
	Status messages.GroupStatus `enum:",idle,ready,limited,locked,retrying,parked" default:"" placeholder:"STATUS" help:"Only groups that are idle, ready, limited, locked, retrying or parked."`
}

type groupsCommand struct {
	Service string     `arg:"" predictor:"service" help:"The service whose groups to list."`
	Status  statusFlag `embed:""`
	Prefix  string     `placeholder:"TEXT" help:"Only those whose name starts with this."`
	Paging  pageFlags  `embed:""`
}

func (*groupsCommand) Help() string {
	return `DEADLINE is when the group's next lifetime, timer or TTL falls due. DETAIL tells who holds it, which limit it waits for, or why its first message failed. To see states, or to find groups by an index, use read groups.

Example:

  parley groups orders --status parked`
}

func (c *groupsCommand) Run(ctx context.Context, g *globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Groups, error) {
		query := messages.GroupsQuery{Service: c.Service, Status: c.Status.Status, Prefix: c.Prefix, Page: page}
		return admin.Groups(ctx, query)
	}
	return showPages(ctx, g, c.Paging, "No groups.", fetch, func(page *messages.Groups) []string {
		header := []string{"GROUP", "STATUS", "DEPTH", "OLDEST", "ENDPOINTS", "DEADLINE", "DETAIL"}
		lines := tableOf(page.Groups, header, func(group *messages.Group) []string {
			return []string{
				group.Name, string(group.Status), strconv.Itoa(group.Depth), waited(group.Depth, group.OldestWait),
				strconv.Itoa(group.Endpoints), moment(group.Deadline), groupDetail(group),
			}
		})
		for _, status := range []messages.GroupStatus{messages.GroupParked, messages.GroupRetrying, messages.GroupStatusLocked} {
			if i := slices.IndexFunc(page.Groups, func(group messages.Group) bool { return group.Status == status }); i >= 0 {
				lines = append(append(lines, ""), adviseOnGroup(g, c.Service, &page.Groups[i])...)
			}
		}
		return lines
	})
}

func groupDetail(group *messages.Group) string {
	switch {
	case group.Status == messages.GroupStatusLocked:
		return fmt.Sprintf("held until %s by %s", moment(group.LockedUntil), messages.Quote(group.LockedBy))
	case group.Status == messages.GroupLimited && group.RetryAt.IsZero():
		return "limit of " + group.Limit
	case group.Status == messages.GroupLimited:
		return fmt.Sprintf("until %s, limit of %s", instant(group.RetryAt), group.Limit)
	case failed(group):
		return describeAttempts(group) + headline(group.Reason)
	case group.Releases > 0:
		return "let go " + counted(group.Releases, "time") + ": " + headline(group.ReleaseReason)
	case group.Status == messages.GroupRetrying:
		return "let go until " + moment(group.RetryAt)
	default:
		return ""
	}
}

// failed also holds for a group that the broker has parked by itself, which counts no attempt.
func failed(group *messages.Group) bool {
	return group.Attempts > 0 || group.Status == messages.GroupParked
}

// describeAttempts leads up to the reason of a group that has failed.
func describeAttempts(group *messages.Group) string {
	if group.Attempts == 0 {
		return ""
	}
	attempts := counted(group.Attempts, "attempt") + ": "
	if group.Status == messages.GroupRetrying {
		return fmt.Sprintf("again at %s, after %s", moment(group.RetryAt), attempts)
	}
	return attempts
}

// adviseOnGroup names the commands that mend a group, if its status calls for any.
func adviseOnGroup(g *globals, service string, group *messages.Group) []string {
	command := func(verb string, flags ...string) string {
		return g.suggest(verb, service, append([]string{option("--group", group.Name)}, flags...)...)
	}
	heading := fmt.Sprintf("Group %s is %s.", messages.Quote(group.Name), group.Status)
	switch group.Status {
	case messages.GroupStatusLocked:
		return []string{heading, step("If it is stuck", command("unlock"))}
	case messages.GroupParked, messages.GroupRetrying:
		lines := []string{heading, step("Its messages", command("peek")), step("Try again now", command("resume"))}
		if group.Message != "" {
			lines = append(lines, step("Skip the first", command("skip", option("--message", group.Message))))
		}
		return lines
	default:
		return nil
	}
}

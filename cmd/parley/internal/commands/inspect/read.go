package inspect

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type readCommand struct {
	Group  readGroupCommand  `cmd:"" help:"Print one group's state."`
	Groups readGroupsCommand `cmd:"" help:"List groups with their states, also by the values of indexes."`
	Keys   readKeysCommand   `cmd:"" help:"List a name's own keys."`
}

func (*readCommand) Help() string {
	return `Reading takes no lock and waits for no turn. It needs only the rights to that name's read subjects.

Example:

  parley read group subs customer-7
  parley read groups subs --where plan=gold
  parley read keys billing --prefix order/`
}

// askReader calls one method of [client.Reader].
func askReader[Query, Reply any](ctx context.Context, g *cli.Globals, name string,
	method func(*client.Reader, context.Context, Query) (Reply, error), query Query,
) (Reply, error) {
	return cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (Reply, error) {
		return method(client.NewReader(conn, name, g.ClientOptions()...), ctx, query)
	})
}

type readGroupCommand struct {
	Of input.GroupArguments `embed:""`
}

func (*readGroupCommand) Help() string {
	return `Prints the state as JSON, which is null for a group that has none. With --json it adds the state's
version and expiry, and the group's status and depth. It exits with 1 if there is no such group.

Example:

  parley read group subs customer-7`
}

func (c *readGroupCommand) Run(ctx context.Context, g *cli.Globals) error {
	group, err := askReader(ctx, g, c.Of.Service, (*client.Reader).Group, messages.ReadGroup{Group: c.Of.Group})
	switch {
	case err != nil:
		return err
	case !group.Found:
		return errors.Join(cli.Show(g, group), cli.NoSuchGroup(c.Of.Service, c.Of.Group))
	case group.TooLarge:
		return errors.Join(cli.Show(g, group), cli.StateTooLarge(c.Of.Group))
	default:
		return cli.Show(g, group, string(display.StateOrNull(&group.GroupState)))
	}
}

type readGroupsCommand struct {
	Service string           `arg:"" predictor:"service" help:"The service whose groups to list."`
	Where   input.WhereFlag  `embed:""`
	Status  input.StatusFlag `embed:""`
	Prefix  string           `placeholder:"TEXT" help:"Only those whose name starts with this."`
	Paging  cli.PageFlags    `embed:""`
}

func (*readGroupsCommand) Help() string {
	return `An index is declared with its service, as in: indexes: {plan: /plan/name}. Long states are cut, except
with --json.

Example:

  parley read groups subs --where plan=gold --where past_due=true
  parley read groups subs --where 'zip="10115"' --all-pages --json`
}

func (c *readGroupsCommand) Validate() error { return c.Where.Check() }

func (c *readGroupsCommand) Run(ctx context.Context, g *cli.Globals) error {
	askPage := func(ctx context.Context, page messages.Page) (*messages.GroupStates, error) {
		query := messages.ReadGroups{Prefix: c.Prefix, Status: c.Status.Status, Where: c.Where.Values(), Page: page}
		return askReader(ctx, g, c.Service, (*client.Reader).Groups, query)
	}
	none := "No groups." + c.Where.Hint()
	return cli.ShowListing(ctx, g, c.Paging, none, askPage, func(page *messages.GroupStates) []string {
		header := []string{"GROUP", "STATUS", "DEPTH", "VERSION", "EXPIRES", "STATE"}
		return display.TableOf(page.Groups, header, func(group *messages.NamedGroupState) []string {
			state := "(" + display.BeyondPayload + ")"
			if !group.TooLarge {
				state = messages.Clip(string(display.StateOrNull(&group.GroupState)), display.CellBytes)
			}
			return []string{
				group.Group, string(group.Status), strconv.Itoa(group.Depth), strconv.FormatUint(group.Version, 10),
				display.Moment(group.ExpiresAt), state,
			}
		})
	})
}

type readKeysCommand struct {
	Name   cli.CallerName `arg:"" predictor:"service" help:"The caller whose keys to list."`
	Prefix string         `placeholder:"TEXT" help:"Only keys that start with this."`
	Paging cli.PageFlags  `embed:""`
}

func (*readKeysCommand) Help() string {
	return `Like state list, but for a user who is no operator. Secret values are masked. Long ones are cut, except
with --json.

Example:

  parley read keys billing --prefix order/`
}

func (c *readKeysCommand) Run(ctx context.Context, g *cli.Globals) error {
	askPage := func(ctx context.Context, page messages.Page) (*messages.Keys, error) {
		return askReader(ctx, g, string(c.Name), (*client.Reader).Keys, messages.ReadKeys{Prefix: c.Prefix, Page: page})
	}
	return cli.ShowListing(ctx, g, c.Paging, "No keys.", askPage, display.Keys)
}

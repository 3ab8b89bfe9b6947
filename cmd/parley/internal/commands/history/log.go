package history

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

const defaultLogEntries = 20

type logCommand struct {
	Filter historyFilter     `embed:""`
	Header map[string]string `group:"Filter" mapsep:"none" placeholder:"NAME=VALUE" help:"Only entries that brought a message with this header."`
	Client input.NonEmpty    `group:"Filter" help:"Only requests with this Parley-Client header."`
	Since  stored.When       `placeholder:"WHEN" help:"Go forward from a position, a time, or a time ago such as -10m."`
	Until  stored.When       `placeholder:"WHEN" xor:"end" help:"Stop there."`
	Limit  *uint             `short:"n" placeholder:"N" help:"The most entries to print (default: 20, or with --since all)."`
	All    bool              `help:"Go forward from the oldest entry kept."`
	Follow bool              `short:"f" xor:"end" help:"Go on with new entries until interrupted."`
	From   stored.Flag       `embed:""`
}

// historyFilter is what both log and diff can narrow by.
type historyFilter struct {
	Service input.NonEmpty `group:"Filter" predictor:"service" help:"Only this service, or other caller."`
	Group   input.NonEmpty `group:"Filter" predictor:"group" help:"Only groups with this name."`
	Dialog  input.NonEmpty `group:"Filter" help:"Only this dialog."`
	Key     input.NonEmpty `group:"Filter" help:"Only this key of shared state."`
}

func (f *historyFilter) filter() replay.Filter {
	return replay.Filter{
		Service: string(f.Service),
		Group:   string(f.Group),
		Dialog:  string(f.Dialog),
		Key:     string(f.Key),
	}
}

func (f *historyFilter) turnTo(ctx context.Context, g *cli.Globals, from stored.Flag) error {
	return from.TurnTo(ctx, g, string(f.Service), (*string)(&f.Group))
}

func (*logCommand) Help() string {
	return `Prints the latest entries of the journal, oldest first: each with its position, its time and who made
it, and under that what it changed. Long values are cut, except with --json.

Example:

  parley log --service orders --group customer-7
  parley log --since -10m --header order-id=1042
  parley log --follow`
}

func (c *logCommand) Validate() error {
	switch {
	case c.Follow && c.From.Data != "":
		return errors.New("--follow needs a running broker, so leave out --data")
	case !c.Follow && c.Limit != nil && *c.Limit == 0:
		return errors.New("--limit 0 goes only with --follow")
	case c.All && !c.Since.IsZero():
		return errors.New("--all and --since can't be used together")
	case c.Follow && c.Limit != nil && c.forward():
		return errors.New("--follow has no end, so with --since or --all it takes no --limit")
	}
	return nil
}

func (c *logCommand) forward() bool { return c.All || !c.Since.IsZero() }

func (c *logCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.Follow {
		g.OutlastsOutages = true
	}
	if err := c.Filter.turnTo(ctx, g, c.From); err != nil {
		return err
	}
	err := c.From.WithHistory(ctx, g, func(ctx context.Context, history *replay.History, erase func()) error {
		query := replay.Query{Filter: c.Filter.filter(), Since: c.Since.At, Until: c.Until.At}
		query.Headers = c.Header
		query.Client = string(c.Client)
		query.Retry = func(err error) bool {
			return cli.NewOutage(g).WaitOut(ctx, err, func() error {
				_, err := history.Span(ctx)
				return err
			})
		}
		printed := uint(0)
		printEntry := func(entry replay.Entry) error {
			erase()
			printed++
			return cli.Show(g, entry, display.Entry(entry)...)
		}
		if !c.forward() {
			var err error
			query.Since, err = c.printLatest(ctx, history, query, printEntry)
			if err != nil {
				return err
			}
		}
		query.Follow = c.Follow
		if c.Follow || c.forward() {
			for entry, err := range history.Log(ctx, query) {
				if err != nil {
					return err
				}
				if err := printEntry(entry); err != nil || !c.Follow && c.Limit != nil && printed == *c.Limit {
					return err
				}
			}
		}
		erase()
		if printed == 0 && !g.JSON {
			g.Note("No entries%s", cmp.Or(c.suggestService(ctx, g, history), "."))
		}
		return nil
	})
	if c.Follow && errors.Is(err, interrupt.Err) {
		return nil
	}
	return err
}

// suggestService names a service that --service may be a slip for. Any name can be a caller's, so
// it is only a hint, and a catalog that cannot be read is no error.
func (c *logCommand) suggestService(ctx context.Context, g *cli.Globals, history *replay.History) string {
	name := string(c.Filter.Service)
	if name == "" {
		return ""
	}
	var catalog *messages.Catalog
	if c.From.Data == "" {
		catalog, _ = cli.AskCatalog(ctx, g)
	} else if moment, err := history.At(ctx, replay.At{}); err == nil {
		catalog, _ = moment.Catalog(ctx)
	}
	if catalog == nil {
		return ""
	}
	if _, declared := catalog.Services[name]; declared {
		return ""
	}
	return messages.SuggestNear(name, slices.Collect(maps.Keys(catalog.Services)))
}

// printLatest prints the last entries, and returns where --follow goes on.
func (c *logCommand) printLatest(
	ctx context.Context, history *replay.History, query replay.Query, printEntry func(replay.Entry) error,
) (next replay.At, _ error) {
	if c.Follow {
		span, err := history.Span(ctx)
		if err != nil {
			return next, err
		}
		query.Until = replay.AtPosition(span.Latest.Position)
		next = replay.AtPosition(span.Latest.Position + 1)
	}
	limit := *cmp.Or(c.Limit, new(uint(defaultLogEntries)))
	var latest []replay.Entry
	query.Backward = true
	if limit > 0 {
		for entry, err := range history.Log(ctx, query) {
			if err != nil {
				return next, err
			}
			latest = append(latest, entry)
			if uint(len(latest)) == limit {
				break
			}
		}
	}
	for _, entry := range slices.Backward(latest) {
		if err := printEntry(entry); err != nil {
			return next, err
		}
	}
	return next, nil
}

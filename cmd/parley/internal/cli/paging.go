package cli

import (
	"context"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// PageFlags pick a part of a listing.
type PageFlags struct {
	Limit    *pageLimit `group:"Paging" placeholder:"N" help:"The most rows on a page (default: 100)."`
	After    string     `group:"Paging" placeholder:"CURSOR" help:"Go on where the page before ended."`
	AllPages bool       `group:"Paging" help:"Print every page."`
}

type pageLimit int

func (n *pageLimit) Validate() error {
	if n != nil && (*n < 1 || *n > messages.MaxPage) {
		return fmt.Errorf("must be from 1 to %d", messages.MaxPage)
	}
	return nil
}

// ShowPages is [ShowListing] for one of an operator's.
func ShowPages[Listing messages.Listing](ctx context.Context, g *Globals, flags PageFlags, none string,
	fetch func(*client.Admin, context.Context, messages.Page) (Listing, error), describe func(Listing) []string,
) error {
	askPage := func(ctx context.Context, page messages.Page) (Listing, error) { return AskAdmin(ctx, g, fetch, page) }
	return ShowListing(ctx, g, flags, none, askPage, describe)
}

// ShowListing prints the first page that has rows, or every one. Describe gives no lines for a
// page without rows, and none is what to say if there are no others.
func ShowListing[Listing messages.Listing](ctx context.Context, g *Globals, flags PageFlags, none string,
	askPage func(context.Context, messages.Page) (Listing, error), describe func(Listing) []string,
) error {
	first := messages.Page{After: flags.After}
	if flags.Limit != nil {
		first.Limit = int(*flags.Limit)
	} else if flags.AllPages {
		first.Limit = messages.MaxPage
	}
	found := false
	told := map[string]bool{}
	for page, err := range client.Pages(ctx, askPage, first) {
		if err != nil {
			return err
		}
		lines := describe(page)
		next := page.NextPage()
		away, onlyAwayAreLeft := client.Postponed(page)
		// A list that would have ended here must not pass for whole.
		triesAgain := noteAway(g, away, told) && onlyAwayAreLeft
		if len(lines) == 0 && next != "" {
			continue // A filter has passed over all that the broker looked at so far.
		}
		if err := Show(g, page, lines...); err != nil {
			return err
		}
		found = found || len(lines) > 0
		if next != "" && !flags.AllPages && !triesAgain {
			if !g.JSON {
				g.Note("There may be more: run it again with %s, or with --all-pages.", shell.Flag("--after", next))
			}
			break
		}
	}
	if !found && !g.JSON {
		g.Note("%s", none)
	}
	return nil
}

// noteAway tells, once each, of the brokers whose rows a listing has put off.
func noteAway(g *Globals, away []string, told map[string]bool) (isNews bool) {
	for _, broker := range away {
		if told[broker] {
			continue
		}
		told[broker] = true
		isNews = true
		if !g.JSON {
			g.Note("Broker %s does not answer, so its rows come last.", broker)
		}
	}
	return isNews
}

package console

import (
	"context"

	"github.com/parley/parley/messages"
)

// What follows a page is counted with a few more requests, since the broker has other work.
const (
	countingRequests = 3
	countingLimit    = 1000
)

// paging asks for a page of a list.
type paging struct {
	messages.Page
	// Uncounted spares the count of what follows, for a caller that takes every page.
	Uncounted bool `json:"uncounted"`
}

// list is a page, which tells how much it leaves out.
type list[Item any] struct {
	Items []Item `json:"items"`
	Next  string `json:"next,omitzero"`
	// More counts the items of later pages. AtLeast tells that the count was given up, and then Total
	// is that of all pages, if the broker knows it.
	More    int  `json:"more,omitzero"`
	AtLeast bool `json:"at_least,omitzero"`
	Total   int  `json:"total,omitzero"`
}

// lister gives one of the broker's pages, which may be empty and still have a next.
type lister[Item any] func(context.Context, messages.Page) (items []Item, next string, err error)

// listerOf makes a lister of a question to the broker.
func listerOf[Listing messages.Listing, Item any](
	ask func(context.Context, messages.Page) (Listing, error), items func(Listing) []Item,
) lister[Item] {
	return func(ctx context.Context, page messages.Page) ([]Item, string, error) {
		listing, err := ask(ctx, page)
		if err != nil {
			return nil, "", err
		}
		return items(listing), listing.NextPage(), nil
	}
}

// page returns the first page that has items, and counts those after it.
func (l lister[Item]) page(ctx context.Context, asked paging) (found list[Item], err error) {
	for page := asked.Page; ; page.After = found.Next {
		found.Items, found.Next, err = l(ctx, page)
		if err != nil {
			return found, err
		}
		if len(found.Items) > 0 || found.Next == "" {
			break
		}
	}
	if asked.Uncounted {
		return found, nil
	}
	next := found.Next
	for range countingRequests {
		if next == "" {
			break
		}
		var later []Item
		later, next, err = l(ctx, messages.Page{Limit: countingLimit, After: next})
		if err != nil {
			return found, err
		}
		found.More += len(later)
	}
	found.AtLeast = next != ""
	if found.More == 0 && !found.AtLeast {
		found.Next = ""
	}
	return found, nil
}

// showEach gives a page's items the form in which they are shown.
func showEach[Item, Shown any](page list[Item], show func(Item) Shown) list[Shown] {
	shown := list[Shown]{Next: page.Next, More: page.More, AtLeast: page.AtLeast, Total: page.Total}
	for _, item := range page.Items {
		shown.Items = append(shown.Items, show(item))
	}
	return shown
}

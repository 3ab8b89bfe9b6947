package client

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/parley/parley/messages"
)

// cursorMark starts the cursor of a listing over several brokers.
const cursorMark = "~brokers?"

// cursor is how far a listing over several brokers has come.
type cursor struct {
	// brokers have more to list, from after on.
	brokers []string
	after   string
	// away are the brokers that did not answer. They come last, each from where it was left, so
	// that they hold up no other, and a listing that is not whole still ends in an error.
	away []postponed
}

type postponed struct{ broker, after string }

// parseCursor takes any other text for the place at which each broker starts.
func parseCursor(text string, brokers []string) cursor {
	query, isMarked := strings.CutPrefix(text, cursorMark)
	values, err := url.ParseQuery(query)
	if !isMarked || err != nil || !values.Has("at") && !values.Has("away") {
		return cursor{brokers: brokers, after: text}
	}
	c := cursor{brokers: values["at"], after: values.Get("after")}
	for _, item := range values["away"] {
		broker, after, _ := strings.Cut(item, ".")
		c.away = append(c.away, postponed{broker, after})
	}
	return c
}

func (c cursor) paged() messages.Paged {
	var paged messages.Paged
	values := url.Values{"at": c.brokers}
	if len(c.brokers) > 0 && c.after != "" {
		values.Set("after", c.after)
	}
	for _, left := range c.away {
		values.Add("away", left.broker+"."+left.after)
		paged.Away = append(paged.Away, left.broker)
	}
	if len(c.brokers)+len(c.away) > 0 {
		paged.Next = cursorMark + values.Encode()
	}
	return paged
}

// Postponed returns the brokers that a listing has put off so far, as in [messages.Paged].Away, and whether
// only they are left.
func Postponed(page messages.Listing) (brokers []string, areNext bool) {
	c := parseCursor(page.NextPage(), nil)
	return c.paged().Away, len(c.away) > 0 && len(c.brokers) == 0
}

// brokerPage is one broker's page.
type brokerPage[Row any] struct {
	rows []Row
	// size is what it counts as against a page's limit.
	size int
	next string
}

// lister asks one broker for a page.
type lister[Row any] func(ctx context.Context, broker string, page messages.Page) (brokerPage[Row], error)

func (list lister[Row]) briefly(ctx context.Context, broker string, page messages.Page) (brokerPage[Row], error) {
	asking, cancel := briefly(ctx)
	defer cancel()
	return list(asking, broker, page)
}

func (list lister[Row]) at(
	ctx context.Context, p placement, broker string, page messages.Page,
) ([]Row, messages.Paged, error) {
	got, err := list(ctx, broker, page)
	return got.rows, messages.Paged{Next: got.next}, p.blame(broker, err)
}

// catchUp lists the first of the brokers that were away, and this time waits for it.
func (list lister[Row]) catchUp(ctx context.Context, c cursor, limit int) ([]Row, messages.Paged, error) {
	first := &c.away[0]
	got, err := list(ctx, first.broker, messages.Page{Limit: limit, After: first.after})
	if err != nil {
		return nil, messages.Paged{}, &BrokerError{Broker: first.broker, Err: err}
	}
	first.after = got.next
	if got.next == "" {
		c.away = c.away[1:]
	}
	return got.rows, c.paged(), nil
}

// inTurn lists one broker after another.
func (list lister[Row]) inTurn(ctx context.Context, p placement, page messages.Page) ([]Row, messages.Paged, error) {
	if len(p.all()) == 1 {
		return list.at(ctx, p, p.all()[0], page)
	}
	c := parseCursor(page.After, p.brokers)
	if len(c.brokers) == 0 {
		return list.catchUp(ctx, c, page.Limit)
	}
	rows := []Row{}
	for room := cmp.Or(page.Limit, messages.DefaultPage); len(c.brokers) > 0; {
		broker := c.brokers[0]
		got, err := list.briefly(ctx, broker, messages.Page{Limit: room, After: c.after})
		if isAway(ctx, err) {
			c.away = append(c.away, postponed{broker, c.after})
		} else if err != nil {
			return nil, messages.Paged{}, p.blame(broker, err)
		}
		rows = append(rows, got.rows...)
		room -= got.size
		c.after = got.next
		if got.next == "" {
			c.brokers = c.brokers[1:]
		}
		if got.next != "" || room <= 0 {
			break
		}
	}
	return rows, c.paged(), nil
}

// byName merges listings that go by name, and whose cursor is the name at which they go on.
func (list lister[Row]) byName(
	ctx context.Context, p placement, page messages.Page, nameOf func(*Row) string,
) ([]Row, messages.Paged, error) {
	if len(p.all()) == 1 || page.Limit < 0 || page.Limit > messages.MaxPage {
		return list.at(ctx, p, p.all()[0], page)
	}
	c := parseCursor(page.After, p.brokers)
	if len(c.brokers) == 0 {
		return list.catchUp(ctx, c, page.Limit)
	}
	limit := cmp.Or(page.Limit, messages.DefaultPage)
	pages, failures := list.fromAll(ctx, c, limit)

	rows := []Row{}
	var answered []string
	// Beyond the horizon, some broker has rows that it has not shown.
	horizon := ""
	for i, broker := range c.brokers {
		if isAway(ctx, failures[i]) {
			c.away = append(c.away, postponed{broker, c.after})
			continue
		}
		if failures[i] != nil {
			return nil, messages.Paged{}, p.blame(broker, failures[i])
		}
		answered = append(answered, broker)
		rows = append(rows, pages[i].rows...)
		horizon = earlier(horizon, pages[i].next)
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return strings.Compare(nameOf(&a), nameOf(&b)) })
	rows, c.after = cutPage(rows, limit, horizon, nameOf)
	c.brokers = answered
	if c.after == "" {
		c.brokers = nil
	}
	return rows, c.paged(), nil
}

// fromAll asks each broker for twice its share of a page, since the hash deals names out evenly.
func (list lister[Row]) fromAll(ctx context.Context, c cursor, limit int) ([]brokerPage[Row], []error) {
	const slack = 8
	page := messages.Page{Limit: min(limit, 2*limit/len(c.brokers)+slack), After: c.after}
	pages := make([]brokerPage[Row], len(c.brokers))
	failures := make([]error, len(c.brokers))
	var asking sync.WaitGroup
	for i, broker := range c.brokers {
		asking.Go(func() { pages[i], failures[i] = list.briefly(ctx, broker, page) })
	}
	asking.Wait()
	return pages, failures
}

// cutPage never parts rows of one name, which several brokers may have. If the first name alone has
// more than the limit, the page is that much longer.
func cutPage[Row any](rows []Row, limit int, horizon string, nameOf func(*Row) string) (page []Row, next string) {
	for limit < len(rows) && nameOf(&rows[limit]) == nameOf(&rows[0]) {
		limit++
	}
	if limit < len(rows) {
		horizon = earlier(horizon, nameOf(&rows[limit]))
	}
	beyond := slices.IndexFunc(rows, func(row Row) bool { return horizon != "" && nameOf(&row) >= horizon })
	if beyond >= 0 {
		rows = rows[:beyond]
	}
	return rows, horizon
}

// earlier takes an empty name for the end.
func earlier(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}

package console

import (
	"cmp"
	"context"
	"iter"
	"strconv"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

const (
	pageEntries = 50
	// entryFacts is where the log cuts an entry, and pageFacts how many the entry's own page shows at a time.
	entryFacts = 20
	pageFacts  = 200
)

// page is a part of history, newest first.
type page[Item any] struct {
	Items []Item `json:"items"`
	// Older is the position at which the next page starts, if there is one.
	Older uint64 `json:"older,omitzero"`
	// Through is the latest position that was looked at.
	Through uint64 `json:"through,omitzero"`
}

// firstPage never parts the items of one position, which show gives.
func firstPage[Item, Shown any](
	items iter.Seq2[Item, error], limit int, show func(Item) (Shown, uint64),
) (p page[Shown], _ error) {
	var last uint64
	for item, err := range items {
		if err != nil {
			return p, err
		}
		shown, position := show(item)
		if len(p.Items) >= limit && position != last {
			p.Older = position
			break
		}
		p.Items = append(p.Items, shown)
		last = position
	}
	return p, nil
}

// fact has all that may be long as contents.
type fact struct {
	replay.Fact
	// Parts are its reason, body, value and headers.
	Parts []*content `json:"parts"`
}

func showFact(ctx context.Context, told replay.Fact) fact {
	var reason []byte
	if told.Reason != "" {
		reason = []byte(told.Reason)
	}
	parts := present(fold(ctx, formText, reason, briefBytes), foldBody(ctx, &told.Body, briefBytes),
		fold(ctx, formJSON, told.Value, briefBytes), foldHeaders(ctx, &told.Headers, briefBytes))
	for _, part := range parts {
		part.Position = told.Position
	}
	told.Reason = ""
	told.Value = nil
	return fact{told, parts}
}

func showFacts(ctx context.Context, facts []replay.Fact) (shown []fact) {
	for _, each := range facts {
		shown = append(shown, showFact(ctx, each))
	}
	return shown
}

type entry struct {
	replay.Point
	Text    string `json:"text"`
	Facts   []fact `json:"facts"`
	LeftOut int    `json:"left_out,omitzero"`
}

func showEntry(ctx context.Context, told replay.Entry) entry {
	return entry{told.Point, told.Text, showFacts(ctx, told.Facts), told.LeftOut}
}

type logQuery struct {
	Service string           `json:"service"`
	Group   string           `json:"group"`
	Dialog  string           `json:"dialog"`
	Key     string           `json:"key"`
	Headers messages.Headers `json:"headers"`
	Client  string           `json:"client"`
	// Known is the Through of an earlier answer. Only later entries are read.
	Known uint64 `json:"known"`
	Limit int    `json:"limit"`
}

func logPage(ctx context.Context, history *replay.History, at replay.At, query logQuery) (page[entry], error) {
	asked := replay.Query{Until: at, Backward: true, MaxFacts: entryFacts, Filter: replay.Filter{
		Service: query.Service, Group: query.Group, Dialog: query.Dialog, Key: query.Key,
		Headers: query.Headers, Client: query.Client,
	}}
	span, err := history.Span(ctx)
	if err != nil {
		return page[entry]{}, err
	}
	if at.IsZero() {
		asked.Until = replay.AtPosition(span.Latest.Position)
	}
	if query.Known != 0 {
		asked.Since = replay.AtPosition(query.Known + 1)
	}
	limit := min(cmp.Or(query.Limit, pageEntries), pageEntries)
	found, err := firstPage(history.Log(ctx, asked), max(1, limit), func(told replay.Entry) (entry, uint64) {
		return showEntry(ctx, told), told.Position
	})
	found.Through = span.Latest.Position
	return found, err
}

type entryQuery struct {
	Position uint64 `json:"position"`
	// Skip counts the facts of earlier pages.
	Skip uint `json:"skip"`
}

// wholeEntry has a page of an entry's facts.
type wholeEntry struct {
	replay.Point
	Text  string     `json:"text"`
	Facts list[fact] `json:"facts"`
}

func oneEntry(ctx context.Context, history *replay.History, _ replay.At, query entryQuery) (*wholeEntry, error) {
	at := replay.AtPosition(query.Position)
	for told, err := range history.Log(ctx, replay.Query{Since: at, Until: at}) {
		if err != nil {
			return nil, err
		}
		// All are folded, as a content that is wished for may be on any page.
		facts := showFacts(ctx, told.Facts)[min(query.Skip, uint(len(told.Facts))):]
		page := list[fact]{Items: facts[:min(len(facts), pageFacts)], More: max(0, len(facts)-pageFacts)}
		if page.More > 0 {
			page.Next = strconv.FormatUint(uint64(query.Skip)+pageFacts, 10)
		}
		return &wholeEntry{told.Point, told.Text, page}, nil
	}
	return nil, messages.NotFound.Errorf("there is no entry with facts at position %d", query.Position)
}

package console

import (
	"context"
	"iter"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

const pageEntries = 50

type groupQuery struct {
	Service string `json:"service"`
	Group   string `json:"group"`
}

func why(source replay.Broker, ctx context.Context, query groupQuery) (*replay.Explanation, error) { //nolint:revive // It stands among method expressions.
	return replay.Why(ctx, source, query.Service, query.Group)
}

func letter(source replay.Broker, ctx context.Context, query messages.DeadShow) (*messages.DeadLetter, error) { //nolint:revive // As above.
	return source.DeadLetter(ctx, query.ID)
}

// outline is for a page that needs only the time and the services' names. A past status needs the whole state.
func outline(source replay.Broker, ctx context.Context, query messages.StatusQuery) (*messages.Status, error) { //nolint:revive // As above.
	if moment, past := source.(*replay.Moment); past {
		return moment.Outline(ctx, query)
	}
	return source.Status(ctx, query)
}

// oneKey returns nil if the key is absent.
func oneKey(source replay.Broker, ctx context.Context, query keyQuery) (*messages.Key, error) { //nolint:revive // As above.
	if moment, past := source.(*replay.Moment); past && query.Key != "" {
		return moment.Key(ctx, query.Scope, query.Key)
	}
	page, err := source.Keys(ctx, messages.KeysQuery{
		Name: query.Scope, Global: query.Scope == "", Prefix: query.Key, Page: messages.Page{Limit: 1},
	})
	if err != nil || len(page.Keys) == 0 || page.Keys[0].Key != query.Key {
		return nil, err
	}
	return &page.Keys[0], nil
}

// timeline is what the time slider needs.
type timeline struct {
	replay.Span
	Broker   string `json:"broker"`
	ReadOnly bool   `json:"read_only"`
	// At is absent for the present of a running broker.
	At *replay.Point `json:"at,omitzero"`
}

func (c *console) timeline(ctx context.Context, history *replay.History, at replay.At, _ struct{}) (line timeline, err error) {
	line = timeline{Broker: c.Broker, ReadOnly: c.Admin == nil}
	if line.Span, err = history.Span(ctx); err != nil || at.IsZero() && !line.ReadOnly {
		return line, err
	}
	moment, err := history.At(ctx, at)
	if err == nil {
		line.At = &moment.Point
	}
	return line, err
}

// page is a part of history, newest first.
type page[Item any] struct {
	Items []Item `json:"items"`
	// Older is the position at which the next page starts, if there is one.
	Older uint64 `json:"older,omitzero"`
}

// firstPage never parts the items of one position.
func firstPage[Item any](items iter.Seq2[Item, error], position func(Item) uint64) (p page[Item], _ error) {
	for item, err := range items {
		if err != nil {
			return p, err
		}
		if count := len(p.Items); count >= pageEntries && position(item) != position(p.Items[count-1]) {
			p.Older = position(item)
			break
		}
		p.Items = append(p.Items, item)
	}
	return p, nil
}

type logQuery struct {
	Service string           `json:"service"`
	Group   string           `json:"group"`
	Dialog  string           `json:"dialog"`
	Key     string           `json:"key"`
	Headers messages.Headers `json:"headers"`
	Client  string           `json:"client"`
}

func logPage(ctx context.Context, history *replay.History, at replay.At, query logQuery) (page[replay.Entry], error) {
	const shownFacts = 50
	entries := history.Log(ctx, replay.Query{Filter: replay.Filter(query), Until: at, Backward: true, MaxFacts: shownFacts})
	return firstPage(entries, func(entry replay.Entry) uint64 { return entry.Position })
}

type keyQuery struct {
	// Scope is empty for the global one.
	Scope string `json:"scope"`
	Key   string `json:"key"`
}

func keyChanges(ctx context.Context, history *replay.History, at replay.At, query keyQuery) (page[replay.KeyChange], error) {
	if query.Key == "" {
		return page[replay.KeyChange]{}, messages.BadRequest.Errorf("name a key")
	}
	return firstPage(history.KeyHistory(ctx, query.Scope, query.Key, at), func(change replay.KeyChange) uint64 { return change.Position })
}

type traceQuery struct {
	Dialog string `json:"dialog"`
}

func trace(ctx context.Context, history *replay.History, at replay.At, query traceQuery) (*replay.Trace, error) {
	return history.Trace(ctx, replay.TraceQuery{Dialog: query.Dialog, Until: at})
}

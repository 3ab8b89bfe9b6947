package console

import (
	"context"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

type key struct {
	messages.Key
	Content *content `json:"content,omitzero"`
}

func showKey(ctx context.Context, found messages.Key, limit int) key {
	folded := fold(ctx, formJSON, found.Value, limit)
	found.Value = nil
	return key{found, folded}
}

type keysQuery struct {
	// Scope is empty for the global one.
	Scope  string `json:"scope"`
	Prefix string `json:"prefix"`
	paging
}

func keyLister(asked source, scope, prefix string) lister[messages.Key] {
	ask := func(ctx context.Context, page messages.Page) (*messages.Keys, error) {
		return asked.Keys(ctx, messages.KeysQuery{Name: scope, Global: scope == "", Prefix: prefix, Page: page})
	}
	return listerOf(ask, func(page *messages.Keys) []messages.Key { return page.Keys })
}

func keys(ctx context.Context, asked source, query keysQuery) (list[key], error) {
	found, err := keyLister(asked, query.Scope, query.Prefix).page(ctx, query.paging)
	return showEach(found, func(each messages.Key) key { return showKey(ctx, each, briefBytes) }), err
}

type keyQuery struct {
	// Scope is empty for the global one.
	Scope string `json:"scope"`
	Key   string `json:"key"`
}

// oneKey returns nil if the key is absent.
func oneKey(ctx context.Context, asked source, query keyQuery) (*key, error) {
	found, err := findKey(ctx, asked, query)
	if found == nil || err != nil {
		return nil, err
	}
	return new(showKey(ctx, *found, openBytes)), nil
}

func findKey(ctx context.Context, asked source, query keyQuery) (*messages.Key, error) {
	if moment, past := asked.(*replay.Moment); past && query.Key != "" {
		return moment.Key(ctx, query.Scope, query.Key)
	}
	first, _, err := keyLister(asked, query.Scope, query.Key)(ctx, messages.Page{Limit: 1})
	if len(first) == 0 || first[0].Key != query.Key {
		return nil, err
	}
	return &first[0], nil
}

type keyChange struct {
	replay.Point
	// Text tells who made it.
	Text   string `json:"text"`
	Change fact   `json:"change"`
	// On are the first of the messages that were consumed with it, and Consumed counts them all.
	On       []fact `json:"on,omitzero"`
	Consumed int    `json:"consumed,omitzero"`
}

func keyChanges(ctx context.Context, history *replay.History, at replay.At, query keyQuery) (page[keyChange], error) {
	const shownMessages = 3
	if query.Key == "" {
		return page[keyChange]{}, messages.BadRequest.Errorf("name a key")
	}
	changes := history.KeyHistory(ctx, query.Scope, query.Key, at)
	return firstPage(changes, pageEntries, func(change replay.KeyChange) (keyChange, uint64) {
		return keyChange{
			Point: change.Point, Text: change.Text, Change: showFact(ctx, change.Change),
			On: showFacts(ctx, change.On[:min(len(change.On), shownMessages)]), Consumed: len(change.On),
		}, change.Position
	})
}

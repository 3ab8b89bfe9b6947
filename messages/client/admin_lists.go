package client

import (
	"cmp"
	"context"

	"github.com/parley/parley/messages"
)

// Groups returns a page of a service's groups.
func (a *Admin) Groups(ctx context.Context, query messages.GroupsQuery) (*messages.Groups, error) {
	p, err := a.locate(ctx, query.Service)
	if err != nil {
		return nil, err
	}
	p = p.narrowByPrefix(&query.Prefix)
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.Group], error) {
		part := query
		part.Page = page
		got, err := ask[messages.Groups](ctx, a.via(broker), messages.VerbGroups, part, reading)
		if err != nil {
			return brokerPage[messages.Group]{}, err
		}
		for i := range got.Groups {
			p.mark(broker, &got.Groups[i].Name)
		}
		return brokerPageOf(got.Groups, got.Paged), nil
	}
	if query.ByFailure {
		groups, paged, err := lister[messages.Group](list).inTurn(ctx, p, query.Page)
		return unlessFailed(&messages.Groups{Groups: groups, Paged: paged}, err)
	}
	nameOf := func(group *messages.Group) string { return localName(group.Name) }
	groups, paged, err := lister[messages.Group](list).byName(ctx, p, query.Page, nameOf)
	return unlessFailed(&messages.Groups{Groups: groups, Paged: paged}, err)
}

// Keys returns a page of one scope's keys. The global scope is that of the name's brokers or, with no name, of
// the one entered.
func (a *Admin) Keys(ctx context.Context, query messages.KeysQuery) (*messages.Keys, error) {
	p, err := a.locate(ctx, query.Name)
	if err != nil {
		return nil, err
	}
	askAt := func(ctx context.Context, broker string, page messages.Page) (*messages.Keys, error) {
		part := query
		part.Page = page
		return ask[messages.Keys](ctx, a.via(broker), messages.VerbStateList, part, reading)
	}
	return listKeys(ctx, p, query.Page, askAt)
}

func listKeys(ctx context.Context, p placement, page messages.Page,
	askAt func(context.Context, string, messages.Page) (*messages.Keys, error),
) (*messages.Keys, error) {
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.Key], error) {
		got, err := askAt(ctx, broker, page)
		if err != nil {
			return brokerPage[messages.Key]{}, err
		}
		for i := range got.Keys {
			got.Keys[i].Broker = p.foreign(broker)
		}
		return brokerPageOf(got.Keys, got.Paged), nil
	}
	nameOf := func(key *messages.Key) string { return key.Key }
	keys, paged, err := lister[messages.Key](list).byName(ctx, p, page, nameOf)
	return unlessFailed(&messages.Keys{Keys: keys, Paged: paged}, err)
}

// Peek returns a page of waiting messages, and locks nothing.
func (a *Admin) Peek(ctx context.Context, query messages.PeekQuery) (*messages.Peeked, error) {
	p, err := a.locate(ctx, query.Service)
	if err != nil {
		return nil, err
	}
	p = p.narrow(&query.Group)
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.PeekedGroup], error) {
		part := query
		part.Page = page
		got, err := ask[messages.Peeked](ctx, a.via(broker), messages.VerbPeek, part, reading)
		if err != nil {
			return brokerPage[messages.PeekedGroup]{}, err
		}
		size := 0
		for i := range got.Groups {
			p.mark(broker, &got.Groups[i].Group)
			p.markMessages(broker, got.Groups[i].Messages)
			size += len(got.Groups[i].Messages)
		}
		return brokerPage[messages.PeekedGroup]{got.Groups, size, got.Next}, nil
	}
	groups, paged, err := lister[messages.PeekedGroup](list).inTurn(ctx, p, query.Page)
	return unlessFailed(&messages.Peeked{Groups: groups, Paged: paged}, err)
}

// DeadLetters returns a page of dead letters, without their bodies. One of another broker names that in
// Broker, and its id is for [Admin.At] that broker.
func (a *Admin) DeadLetters(ctx context.Context, query messages.DeadQuery) (*messages.DeadLetters, error) {
	p, err := a.locateLetters(ctx, &query.DeadFilter)
	if err != nil {
		return nil, err
	}
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.DeadLetter], error) {
		part := query
		part.Page = page
		got, err := ask[messages.DeadLetters](ctx, a.via(broker), messages.VerbDeadList, part, reading)
		if err != nil {
			return brokerPage[messages.DeadLetter]{}, err
		}
		for i := range got.DeadLetters {
			letter := &got.DeadLetters[i]
			letter.Broker = p.foreign(broker)
			p.mark(broker, &letter.Group)
			p.markDialog(broker, &letter.Dialog)
		}
		return brokerPageOf(got.DeadLetters, got.Paged), nil
	}
	letters, paged, err := lister[messages.DeadLetter](list).inTurn(ctx, p, query.Page)
	return unlessFailed(&messages.DeadLetters{DeadLetters: letters, Paged: paged}, err)
}

// Dialogs returns a page of endpoints: those of the broker entered or, given a service, of all its brokers.
func (a *Admin) Dialogs(ctx context.Context, query messages.DialogsQuery) (*messages.Dialogs, error) {
	p, err := a.locateDialogs(ctx, &query)
	if err != nil {
		return nil, err
	}
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.PlacedEndpoint], error) {
		part := p.dialogsAt(broker, query, page)
		got, err := ask[messages.Dialogs](ctx, a.via(broker), messages.VerbDialogs, part, reading)
		if err != nil {
			return brokerPage[messages.PlacedEndpoint]{}, err
		}
		for i := range got.Endpoints {
			p.mark(broker, &got.Endpoints[i].Group)
			p.markEndpoint(broker, &got.Endpoints[i].Endpoint)
		}
		return brokerPageOf(got.Endpoints, got.Paged), nil
	}
	endpoints, paged, err := lister[messages.PlacedEndpoint](list).inTurn(ctx, p, query.Page)
	return unlessFailed(&messages.Dialogs{Endpoints: endpoints, Paged: paged}, err)
}

func (a *Admin) locateDialogs(ctx context.Context, query *messages.DialogsQuery) (placement, error) {
	p, err := a.locate(ctx, query.Service)
	if err != nil {
		return p, err
	}
	_, origin := SplitName(query.Dialog)
	if query.Service == "" && origin != "" && origin != p.entry && !a.link.oneBroker {
		p.brokers = []string{p.entry, origin}
		return p, nil
	}
	return p.narrow(&query.Group), nil
}

// dialogsAt spells a query's dialog as a broker knows it: with its origin, unless it began there.
func (p placement) dialogsAt(broker string, query messages.DialogsQuery, page messages.Page) messages.DialogsQuery {
	query.Page = page
	local, origin := SplitName(query.Dialog)
	origin = cmp.Or(origin, p.entry)
	if origin == broker {
		query.Dialog = local
	} else if messages.IsGenerated(local) {
		query.Dialog = local + brokerMark + origin
	}
	return query
}

// narrowToDialog keeps the brokers at which a service has a side of a dialog, or else home, to refuse it.
func (a *Admin) narrowToDialog(ctx context.Context, p placement, query messages.DialogsQuery) (placement, error) {
	sides := messages.DialogsQuery{Service: query.Service, Dialog: query.Dialog}
	var holders []string
	var absence error
	for _, broker := range p.brokers {
		asking, cancel := briefly(ctx)
		part := p.dialogsAt(broker, sides, messages.Page{})
		got, err := ask[messages.Dialogs](asking, a.via(broker), messages.VerbDialogs, part, reading)
		cancel()
		switch {
		case isAway(ctx, err):
			absence = p.blame(broker, err)
		case err != nil:
			return p, p.blame(broker, err)
		case len(got.Endpoints) > 0:
			holders = append(holders, broker)
		}
	}
	if holders == nil {
		return p.only(p.home), absence
	}
	p.brokers = holders
	return p, nil
}

func brokerPageOf[Row any](rows []Row, paged messages.Paged) brokerPage[Row] {
	return brokerPage[Row]{rows: rows, size: len(rows), next: paged.Next}
}

func unlessFailed[Listing any](listing *Listing, err error) (*Listing, error) {
	if err != nil {
		return nil, err
	}
	return listing, nil
}

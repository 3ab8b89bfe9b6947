package client

import (
	"context"
	"slices"

	"github.com/parley/parley/messages"
)

func (r *Reader) via(broker string) *Reader {
	if broker == r.link.broker {
		return r
	}
	return r.siblings.at(broker, r.link, func(option Option) *Reader { return NewReader(r.link.conn, r.name, option) })
}

// learn takes the brokers that a listing names. Only the one entered can say that the name lives there alone.
func (r *Reader) learn(from string, brokers []string) {
	if len(brokers) > 0 || from == r.link.broker {
		r.link.learn(brokers)
	}
}

func readAt[Reply, Query any](
	ctx context.Context, r *Reader, broker string, verb messages.Verb, query Query,
) (*Reply, error) {
	reply, err := read[Reply](ctx, r.via(broker), verb, query)
	r.link.learnFrom(err)
	return reply, err
}

// whereItLives reads at the brokers that are known, and again if their answers have named others.
func whereItLives[Reply any](
	ctx context.Context, r *Reader, readFrom func(context.Context, placement) (*Reply, error),
) (*Reply, error) {
	const maxReads = 3
	if r.link.oneBroker {
		return readFrom(ctx, place(r.link.broker, nil))
	}
	var before, after placement
	for range maxReads {
		before = r.link.placement()
		var reply *Reply
		var err error
		if len(before.brokers) > 0 {
			reply, err = readFrom(ctx, before)
		} else {
			reply, err = askAny(ctx, r.link, func(ctx context.Context, broker string) (*Reply, error) {
				return readFrom(ctx, before.only(broker))
			})
		}
		after = r.link.placement()
		if slices.Equal(before.all(), after.all()) {
			return reply, err
		}
	}
	const rule = "the brokers' catalogs disagree: one puts %s on %v, and another on %v; apply the same to all"
	return nil, messages.Conflict.Errorf(rule, messages.Quote(r.name), before.all(), after.all())
}

// readGroup asks the broker that holds a group. The query is made from the group's name there.
func readGroup[Reply, Query any](ctx context.Context, r *Reader, verb messages.Verb, group string,
	query func(local string) Query,
) (*Reply, error) {
	return whereItLives(ctx, r, func(ctx context.Context, p placement) (*Reply, error) {
		broker, local := p.brokerOf(group)
		reply, err := readAt[Reply](ctx, r, broker, verb, query(local))
		return reply, p.blame(broker, err)
	})
}

func (r *Reader) listGroups(
	ctx context.Context, p placement, query messages.ReadGroups,
) (*messages.GroupStates, error) {
	p = p.narrowByPrefix(&query.Prefix)
	query.After = localName(query.After)
	list := func(ctx context.Context, broker string, page messages.Page) (brokerPage[messages.NamedGroupState], error) {
		part := query
		part.Page = page
		got, err := readAt[messages.GroupStates](ctx, r, broker, messages.VerbGroups, part)
		if err != nil {
			return brokerPage[messages.NamedGroupState]{}, err
		}
		r.learn(broker, got.Brokers)
		for i := range got.Groups {
			p.mark(broker, &got.Groups[i].Group)
		}
		return brokerPageOf(got.Groups, got.Paged), nil
	}
	nameOf := func(group *messages.NamedGroupState) string { return localName(group.Group) }
	groups, paged, err := lister[messages.NamedGroupState](list).byName(ctx, p, query.Page, nameOf)
	return unlessFailed(&messages.GroupStates{Groups: groups, Paged: paged}, err)
}

package client

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Reader looks at what one name holds: its groups' states and its own keys. It takes no lock, waits
// for no turn, and sees every change that has been acknowledged. It uses only that name's read
// subjects, so its NATS user needs no other right.
//
// [States] and [Key.List] give the same with types. It is safe for concurrent use.
//
// It finds the brokers of a service that lives elsewhere, or on several. A listing is then merged by name, but
// a broker that is away is put off until the last pages.
type Reader struct {
	name     string
	link     *link
	siblings siblings[*Reader]
}

// NewReader returns a reader of what a service, or another name, holds.
func NewReader(conn *nats.Conn, name string, options ...Option) *Reader {
	return &Reader{name: name, link: newLink(conn, options)}
}

// Close frees the reader's subscription. It leaves the connection open.
func (r *Reader) Close() {
	r.link.close()
	r.siblings.close()
}

// Group returns one group's state as of its last commit.
func (r *Reader) Group(ctx context.Context, query messages.ReadGroup) (*messages.FoundGroup, error) {
	at := func(local string) messages.ReadGroup { return messages.ReadGroup{Group: local} }
	return readGroup[messages.FoundGroup](ctx, r, messages.VerbGroup, query.Group, at)
}

// Groups returns a page of groups with their states. If it needs an index that is still being built,
// it waits for that until the context ends.
func (r *Reader) Groups(ctx context.Context, query messages.ReadGroups) (*messages.GroupStates, error) {
	return whereItLives(ctx, r, func(ctx context.Context, p placement) (*messages.GroupStates, error) {
		return r.listGroups(ctx, p, query)
	})
}

// Keys returns a page of the name's own keys, without the values of secret ones.
func (r *Reader) Keys(ctx context.Context, query messages.ReadKeys) (*messages.Keys, error) {
	askAt := func(ctx context.Context, broker string, page messages.Page) (*messages.Keys, error) {
		part := query
		part.Page = page
		got, err := readAt[messages.Keys](ctx, r, broker, messages.VerbKeys, part)
		if err == nil {
			r.learn(broker, got.Brokers)
		}
		return got, err
	}
	return whereItLives(ctx, r, func(ctx context.Context, p placement) (*messages.Keys, error) {
		return listKeys(ctx, p, query.Page, askAt)
	})
}

func (r *Reader) route(verb messages.Verb) (*link, string) {
	return r.link, r.link.subjects.Read(verb, r.name)
}

func read[Reply, Query any](ctx context.Context, r *Reader, verb messages.Verb, query Query) (*Reply, error) {
	// The name becomes part of a subject.
	if refusal := messages.CheckServiceName("the reader's name", r.name); refusal != nil {
		return nil, refusal
	}
	return ask[Reply](ctx, r, verb, query, reading)
}

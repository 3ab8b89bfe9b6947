package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/parley/parley/messages"
)

// States reads the states of a service's groups, each the JSON of an S. It passes over groups that
// have none.
type States[S any] struct {
	reader *Reader
}

// StatesOf returns the states of the reader's service.
func StatesOf[S any](reader *Reader) States[S] { return States[S]{reader} }

// GroupState is a group as of its last commit.
type GroupState[S any] struct {
	Group string
	State S
	// Version rises each time that the state is set. [IfVersion] takes it.
	Version uint64
	Status  messages.GroupStatus
	// Depth counts the messages that the state does not reflect yet.
	Depth int
	// ExpiresAt is zero unless the state has a TTL.
	ExpiresAt time.Time
}

// Get returns one group's state, if it has one.
func (s States[S]) Get(ctx context.Context, group string) (state GroupState[S], found bool, err error) {
	stored, err := s.reader.Group(ctx, messages.ReadGroup{Group: group})
	if err != nil || stored.Version == 0 {
		return GroupState[S]{Group: group}, false, err
	}
	state, err = decodeState[S](group, &stored.GroupState)
	return state, err == nil, err
}

// List yields the states that pass all the filters, in the order of their groups' names. It fetches
// a page at a time, and each page is of one moment.
//
// A state that is not an S comes with its group's name and an error, and the caller may go on.
// Any other error ends the list.
func (s States[S]) List(ctx context.Context, filters ...Filter) iter.Seq2[GroupState[S], error] {
	var query messages.ReadGroups
	for _, filter := range filters {
		filter(&query)
	}
	return func(yield func(GroupState[S], error) bool) {
		for page, err := range Pages(ctx, s.reader.Groups, query) {
			if err != nil {
				yield(GroupState[S]{}, err)
				return
			}
			for _, stored := range page.Groups {
				if stored.Version != 0 && !yield(decodeState[S](stored.Group, &stored.GroupState)) {
					return
				}
			}
		}
	}
}

func decodeState[S any](group string, stored *messages.GroupState) (GroupState[S], error) {
	decoded := GroupState[S]{
		Group: group, Version: stored.Version, Status: stored.Status, Depth: stored.Depth, ExpiresAt: stored.ExpiresAt,
	}
	if stored.TooLarge {
		return decoded, tooLargeToRead("the state of group", group)
	}
	if err := json.Unmarshal(stored.State, &decoded.State); err != nil {
		return decoded, fmt.Errorf("decode the state of group %s: %w", messages.Quote(group), messages.Private(err))
	}
	return decoded, nil
}

func tooLargeToRead(what, name string) error {
	return messages.TooLarge.Errorf("%s %s does not fit in the NATS server's max_payload; raise that",
		what, messages.Quote(name))
}

// Filter narrows [States.List].
type Filter func(*messages.ReadGroups)

// Where picks the states that have a value at one of the service's indexes. The value's JSON must be
// a string, a number or a boolean.
func Where[Value any](index string, value Value) Filter {
	encoded, err := json.Marshal(value)
	if err != nil {
		// The broker refuses this, and names the index.
		encoded = []byte("null")
	}
	return func(query *messages.ReadGroups) {
		if query.Where == nil {
			query.Where = map[string]messages.JSON{}
		}
		query.Where[index] = encoded
	}
}

// WherePrefix picks the groups whose names start with a prefix.
func WherePrefix(prefix string) Filter {
	return func(query *messages.ReadGroups) { query.Prefix = prefix }
}

// WhereStatus picks the groups that have a status, such as [messages.GroupParked].
func WhereStatus(status messages.GroupStatus) Filter {
	return func(query *messages.ReadGroups) { query.Status = status }
}

// StartAt begins the list at a group's name. To show a list in pages, take one state more than is
// shown, and start the next page at its group.
func StartAt(group string) Filter {
	return func(query *messages.ReadGroups) { query.After = group }
}

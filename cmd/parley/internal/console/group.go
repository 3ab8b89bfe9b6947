package console

import (
	"context"
	"errors"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

type groupQuery struct {
	Service string `json:"service"`
	Group   string `json:"group"`
}

func why(ctx context.Context, asked source, query groupQuery) (*replay.Explanation, error) {
	return replay.Why(ctx, asked, query.Service, query.Group)
}

// heldGroup is a group with its state and its first messages.
type heldGroup struct {
	messages.Group
	State    *content  `json:"state,omitzero"`
	TooLarge bool      `json:"too_large,omitzero"`
	Messages []message `json:"messages"`
}

type message struct {
	messages.Message
	Parts []*content `json:"parts"`
}

// oneGroup returns nil if the group is absent, as one that has finished is.
func oneGroup(ctx context.Context, asked source, query groupQuery) (*heldGroup, error) {
	const shownMessages = 20
	if query.Group == "" {
		return nil, messages.BadRequest.Errorf("name a group")
	}
	summary, err := summarize(ctx, asked, query)
	if summary == nil {
		return nil, unlessAbsent(err)
	}
	peek := messages.PeekQuery{Service: query.Service, Group: query.Group, Page: messages.Page{Limit: shownMessages}}
	peeked, err := asked.Peek(ctx, peek)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	held := &heldGroup{Group: *summary}
	for _, part := range peeked.Groups {
		held.State = foldState(ctx, part.State, openBytes)
		held.TooLarge = part.TooLarge
		for _, waiting := range part.Messages {
			parts := present(foldBody(ctx, &waiting.Body, openBytes), foldHeaders(ctx, &waiting.Headers, openBytes))
			held.Messages = append(held.Messages, message{waiting, parts})
		}
	}
	return held, nil
}

func summarize(ctx context.Context, asked source, query groupQuery) (*messages.Group, error) {
	// A listing of the past would rebuild the whole service.
	if moment, past := asked.(*replay.Moment); past {
		found, err := moment.Group(ctx, query.Service, query.Group)
		if err != nil {
			return nil, err
		}
		return &found.Summary, nil
	}
	first := messages.GroupsQuery{Service: query.Service, Prefix: query.Group, Page: messages.Page{Limit: 1}}
	page, err := asked.Groups(ctx, first)
	if err != nil || len(page.Groups) == 0 || page.Groups[0].Name != query.Group {
		return nil, err
	}
	return &page.Groups[0], nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, messages.NotFound) {
		return nil
	}
	return err
}

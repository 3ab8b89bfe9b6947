package console

import (
	"context"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

type deadQuery struct {
	messages.DeadFilter
	paging
}

func letterLister(asked source, filter messages.DeadFilter) lister[messages.DeadLetter] {
	ask := func(ctx context.Context, page messages.Page) (*messages.DeadLetters, error) {
		return asked.DeadLetters(ctx, messages.DeadQuery{DeadFilter: filter, Page: page})
	}
	return listerOf(ask, func(page *messages.DeadLetters) []messages.DeadLetter { return page.DeadLetters })
}

func deadLetters(ctx context.Context, asked source, query deadQuery) (list[messages.DeadLetter], error) {
	found, err := letterLister(asked, query.DeadFilter).page(ctx, query.paging)
	for i := range found.Items {
		found.Items[i].Reason = headline(found.Items[i].Reason)
	}
	if found.AtLeast && query.Group+query.Type+query.Reason+string(query.Cause) == "" {
		var all messages.Totals
		all, err = totals(ctx, asked, query.Service)
		found.Total = all.DeadLetters
	}
	return found, err
}

type letter struct {
	*messages.DeadLetter
	Content     *content `json:"content,omitzero"`
	HeaderLines *content `json:"header_lines,omitzero"`
}

type letterQuery struct {
	ID uint64 `json:"id"`
}

// oneLetter returns nil if there is no such dead letter, as after its redrive.
func oneLetter(ctx context.Context, asked source, query letterQuery) (*letter, error) {
	found, err := asked.DeadLetter(ctx, query.ID)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return &letter{found, foldBody(ctx, &found.Body, openBytes), foldHeaders(ctx, &found.Headers, openBytes)}, nil
}

type removal struct {
	entry
	// Deleted is false for a redrive, also one to a sink, which has no dialog.
	Deleted bool `json:"deleted"`
}

// letterRemoval returns nil if history has neither its redrive nor its deletion.
func letterRemoval(ctx context.Context, history *replay.History, at replay.At, query letterQuery) (*removal, error) {
	found, err := history.LetterRemoval(ctx, query.ID, at)
	if found == nil || err != nil {
		return nil, err
	}
	return &removal{showEntry(ctx, *found), found.Verb == string(messages.VerbDeadDelete)}, nil
}

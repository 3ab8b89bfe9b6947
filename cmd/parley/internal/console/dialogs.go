package console

import (
	"context"
	"errors"
	"strings"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

type dialogsQuery struct {
	Service string `json:"service"`
	Group   string `json:"group"`
	Peer    string `json:"peer"`
	paging
}

func dialogs(ctx context.Context, asked source, query dialogsQuery) (list[messages.PlacedEndpoint], error) {
	ask := func(ctx context.Context, page messages.Page) (*messages.Dialogs, error) {
		filter := messages.DialogsQuery{Service: query.Service, Group: query.Group, Peer: query.Peer, Page: page}
		return asked.Dialogs(ctx, filter)
	}
	items := func(page *messages.Dialogs) []messages.PlacedEndpoint { return page.Endpoints }
	found, err := listerOf(ask, items).page(ctx, query.paging)
	if found.AtLeast && query.Group+query.Peer == "" {
		var all messages.Totals
		all, err = totals(ctx, asked, query.Service)
		found.Total = all.Endpoints
	}
	return found, err
}

type traceQuery struct {
	Dialog string `json:"dialog"`
	// Skip counts the steps of earlier pages.
	Skip int `json:"skip"`
}

type step struct {
	replay.Point
	From  string `json:"from,omitzero"`
	To    string `json:"to"`
	Label string `json:"label"`
	Fact  fact   `json:"fact"`
}

// conversation is a page of a dialog's trace.
type conversation struct {
	// Trace has no steps.
	Trace *replay.Trace `json:"trace"`
	Steps list[step]    `json:"steps"`
	// Sides have not ended. They come from the state, so they hold whatever part of the trace is shown.
	Sides []messages.PlacedEndpoint `json:"sides"`
}

func (c *console) trace(
	ctx context.Context, history *replay.History, at replay.At, query traceQuery,
) (*conversation, error) {
	const (
		pageSteps    = 200
		countedSteps = 100_000
	)
	if query.Skip < 0 {
		return nil, messages.BadRequest.Errorf("the steps to skip cannot be below 0")
	}
	asked, err := c.source(ctx, at)
	if err != nil {
		return nil, err
	}
	found := &conversation{}
	found.Trace, err = history.Trace(ctx, replay.TraceQuery{
		Dialog: query.Dialog, Until: at, SkipSteps: query.Skip, MaxSteps: pageSteps, LookAhead: countedSteps,
	})
	if trimmed, gone := errors.AsType[*replay.TrimmedError](err); gone {
		name := messages.GeneratedPrefix + strings.TrimPrefix(query.Dialog, messages.GeneratedPrefix)
		found.Trace = &replay.Trace{Dialog: name, TrimmedAt: &trimmed.Oldest}
	} else if err != nil {
		return nil, err
	}
	found.Steps = list[step]{More: found.Trace.Later, AtLeast: found.Trace.Abandoned}
	for _, each := range found.Trace.Steps {
		shown := step{each.Point, each.From, each.To, each.Label, showFact(ctx, each.Fact)}
		found.Steps.Items = append(found.Steps.Items, shown)
	}
	found.Trace.Steps = nil
	sides, err := asked.Dialogs(ctx, messages.DialogsQuery{Dialog: found.Trace.Dialog})
	if err != nil {
		return nil, err
	}
	found.Sides = sides.Endpoints
	return found, nil
}

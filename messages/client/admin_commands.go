package client

import (
	"context"

	"github.com/parley/parley/messages"
)

// Pause stops deliveries from a service's queue.
func (a *Admin) Pause(ctx context.Context, request messages.Pause) (*messages.Affected, error) {
	p, err := a.locate(ctx, request.Service)
	if err != nil {
		return nil, err
	}
	return command[messages.Pause]{verb: messages.VerbPause, kind: repeatable, request: same(request)}.run(ctx, a, p)
}

// Resume lets parked groups, or a paused queue, flow again.
func (a *Admin) Resume(ctx context.Context, request messages.Resume) (*messages.Affected, error) {
	return onGroups(ctx, a, messages.VerbResume, &request, &request.GroupFilter, &messages.Page{})
}

// Unlock ends the transactions that hold groups.
func (a *Admin) Unlock(ctx context.Context, request messages.Unlock) (*messages.Affected, error) {
	return onGroups(ctx, a, messages.VerbUnlock, &request, &request.GroupFilter, &messages.Page{})
}

// Skip makes the first message of groups a dead letter.
func (a *Admin) Skip(ctx context.Context, request messages.Skip) (*messages.Affected, error) {
	return onGroups(ctx, a, messages.VerbSkip, &request, &request.GroupFilter, &request.Page)
}

// Remove removes groups whole. With a Limit, [Pages] takes it through them step by step.
func (a *Admin) Remove(ctx context.Context, request messages.RemoveGroups) (*messages.Affected, error) {
	return onGroups(ctx, a, messages.VerbRemove, &request, &request.GroupFilter, &request.Page)
}

// onGroups runs a command wherever its filter may pick a group. Filter and page are parts of the request.
func onGroups[Request any](ctx context.Context, a *Admin, verb messages.Verb, request *Request,
	filter *messages.GroupFilter, page *messages.Page,
) (*messages.Affected, error) {
	p, err := a.locate(ctx, filter.Service)
	if err != nil {
		return nil, err
	}
	p = p.narrow(&filter.Group).narrowByPrefix(&filter.Prefix)
	first := *page
	forPage := func(_ string, asked messages.Page) Request {
		// Brokers are asked at once only if there are no pages, and then nothing is written.
		if asked != *page {
			*page = asked
		}
		return *request
	}
	return command[Request]{verb, once, filter.DryRun, first, forPage}.run(ctx, a, p)
}

// End ends a service's side of dialogs. With a Limit, [Pages] takes it through them step by step.
func (a *Admin) End(ctx context.Context, request messages.EndDialogs) (*messages.Affected, error) {
	p, err := a.locateDialogs(ctx, &request.DialogsQuery)
	if err != nil {
		return nil, err
	}
	if request.Dialog != "" && len(p.all()) > 1 {
		// The others would refuse it, as they do not have the dialog.
		p, err = a.narrowToDialog(ctx, p, request.DialogsQuery)
		if err != nil {
			return nil, err
		}
	}
	forPage := func(broker string, page messages.Page) messages.EndDialogs {
		part := request
		part.DialogsQuery = p.dialogsAt(broker, request.DialogsQuery, page)
		return part
	}
	return command[messages.EndDialogs]{messages.VerbEnd, once, request.DryRun, request.Page, forPage}.run(ctx, a, p)
}

// Redrive posts dead letters into their groups again.
func (a *Admin) Redrive(ctx context.Context, request messages.DeadRedrive) (*messages.Affected, error) {
	return onLetters(ctx, a, messages.VerbDeadRedrive, &request, &request.DeadSelection)
}

// DeleteDead removes dead letters for good.
func (a *Admin) DeleteDead(ctx context.Context, request messages.DeadDelete) (*messages.Affected, error) {
	return onLetters(ctx, a, messages.VerbDeadDelete, &request, &request.DeadSelection)
}

// onLetters is like [onGroups].
func onLetters[Request any](ctx context.Context, a *Admin, verb messages.Verb, request *Request,
	selection *messages.DeadSelection,
) (*messages.Affected, error) {
	p, err := a.locateLetters(ctx, &selection.DeadFilter)
	if err != nil {
		return nil, err
	}
	return command[Request]{verb: verb, kind: once, dryRun: selection.DryRun, request: same(*request)}.run(ctx, a, p)
}

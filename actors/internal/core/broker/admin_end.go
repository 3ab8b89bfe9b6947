package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// endDialogs ends the service's side of the dialogs that a query picks. Its cursor is "next/last", both endpoint
// ids, so it leaves out dialogs that begin after the command was given.
func (b *Broker) endDialogs(caller *Caller, request *messages.EndDialogs) *messages.Error {
	query := request.DialogsQuery
	query.Page = messages.Page{}
	op := &messages.Op{Kind: messages.OpEnd, Error: request.Error, Cleanup: request.Cleanup, Discard: request.Discard}
	limit, badLimit := newScanLimit(request.Page)
	next, last, badAfter := parseSpan(request.After, uint64(events.InitiatorOf(b.progress.Get().dialog).Peer()))
	refusal := cmp.Or(b.checkEnd(request, &query), op.Validate(b.config.Limits), badLimit, badAfter)
	if refusal != nil {
		return refusal
	}
	// By a later page, the command may itself have ended all that it names.
	if request.After == "" {
		if refusal := b.checkNamed(&query); refusal != nil {
			return refusal
		}
	}
	if dialog := b.localDialog(query.Dialog); dialog != 0 {
		next = max(next, uint64(events.InitiatorOf(dialog)))
		last = min(last, uint64(events.InitiatorOf(dialog).Peer()))
	}
	b.bulk(caller, messages.VerbEnd, func(affected *tally) (done bool, _ *messages.Error) {
		var picked []group.EndpointInfo
		done = true
		scans := 0
		within := group.Name{Owner: query.Service, Name: query.Group}
		for id, placed := range b.groups.PlacedEndpoints(within, events.EndpointID(next)) {
			next = uint64(id)
			done = scans < stepScans && len(picked) < messages.SweepStep
			if !done || next > last || !limit.mayScan(spanCursor(next, last), affected) {
				break
			}
			scans++
			if b.picksDialog(&query, placed) {
				endpoint, _ := b.groups.FindEndpoint(id)
				picked = append(picked, endpoint)
			}
		}
		for _, endpoint := range picked {
			b.endEndpoint(endpoint, op, request.DryRun, affected)
		}
		return done, nil
	})
	return nil
}

func (b *Broker) checkEnd(request *messages.EndDialogs, query *messages.DialogsQuery) *messages.Error {
	switch {
	case query.Service == "":
		return messages.BadRequest.Errorf("service is missing; it is the one whose side is ended")
	case !request.All && *query == messages.DialogsQuery{Service: query.Service}:
		return messages.BadRequest.Errorf("say which dialogs: give group, dialog, peer, status, half_ended, " +
			"older_than or all")
	case request.Error != nil && len(request.Error.Description) > messages.MaxReasonBytes:
		return messages.TooLarge.Errorf("each peer is sent the description, so it takes at most %d bytes",
			messages.MaxReasonBytes)
	}
	return b.checkDialogsQuery(query)
}

// checkNamed refuses a group or a dialog that the service does not have.
func (b *Broker) checkNamed(query *messages.DialogsQuery) *messages.Error {
	named := group.Name{Owner: query.Service, Name: query.Group}
	if query.Group != "" && !b.isListed(named) {
		return noGroup(named)
	}
	dialog := b.localDialog(query.Dialog)
	if dialog == 0 {
		return nil
	}
	initiator := events.InitiatorOf(dialog)
	for _, id := range []events.EndpointID{initiator, initiator.Peer()} {
		if home, found := b.groups.GroupOf(id); found && home.Owner == query.Service {
			return nil
		}
	}
	return messages.NotFound.Errorf("service %s has no side of dialog %s; parley dialogs lists them",
		messages.Quote(query.Service), messages.Quote(query.Dialog))
}

func (b *Broker) endEndpoint(endpoint group.EndpointInfo, op *messages.Op, dryRun bool, affected *tally) {
	if b.scheduler.Holder(endpoint.Group) != 0 {
		affected.Locked++
		return
	}
	affected.add(endpoint.DialogName())
	if b.groups.HasUnread(endpoint.ID()) {
		affected.Unread++
	}
	if !dryRun {
		b.askAndTransmit(endpoint.Group, &group.End{Endpoint: endpoint.ID(), Op: op})
	}
}

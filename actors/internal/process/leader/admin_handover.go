package leader

import (
	"context"
	"time"

	"github.com/parley/parley/messages"
)

// handOver is the admin verb.
func (a *admin) handOver(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	if refusal := a.awaitSpool(ctx); refusal != nil {
		return nil, refusal
	}
	var request messages.Handover
	if refusal := messages.DecodeRequest(data, &request); refusal != nil {
		return nil, refusal
	}
	l := a.config.Current.Load()
	if a.nodes == nil || l == nil {
		return nil, messages.NotFound.Errorf("this broker has no standby to hand over to")
	}
	outcome, refusal := a.nodes.PassLead(ctx, l, request.To)
	if refusal != nil {
		return nil, refusal
	}
	reply, _ := messages.Encode(outcome) // Texts and a number always encode.
	return reply, nil
}

// awaitSpool refuses a handover that would have to wait long for the spool, which only this node can store.
func (a *admin) awaitSpool(ctx context.Context) *messages.Error {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if l := a.config.Current.Load(); l != nil && a.nodes != nil && l.gateway.CatchUp(ctx) != nil {
		return messages.Busy.Errorf("the leader has yet to store %d posts from its spool; hand over after that",
			l.gateway.Spooled())
	}
	return nil
}

package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// reception is a receive that is choosing its groups.
type reception struct {
	*Broker
	caller  *activeCaller
	request *messages.Receive
	service string
	// parent is the grant of the token that the receive came with, or nil.
	parent   *locks.Grant
	endpoint events.EndpointID
	max      int

	deliveries []messages.Delivery
	outOfSpace bool
	// gate is that of the last offer, if the service has limits.
	gate *scheduler.Gate
}

// receive returns what can be delivered now.
func (b *Broker) receive(caller *activeCaller, request *messages.Receive) ([]messages.Delivery, *messages.Error) {
	r := reception{
		Broker:     b,
		caller:     caller,
		request:    request,
		service:    caller.Name,
		max:        1,
		deliveries: []messages.Delivery{},
	}
	if refusal := r.admit(); refusal != nil {
		return nil, refusal
	}
	named := group.Name{Owner: r.service, Name: request.Group}
	switch {
	case request.Handle != "":
		endpoint, found := b.groups.FindHandle(r.service, request.Handle)
		if !found {
			return nil, unknownHandle(r.service, request.Handle)
		}
		r.endpoint = endpoint.ID()
		r.offer(b.scheduler.Look(endpoint.Group))
	case request.Group == "":
		r.choose()
	case !messages.IsGenerated(request.Group) || b.isListed(named):
		r.offer(b.scheduler.Look(named))
	}
	if r.outOfSpace && len(r.deliveries) == 0 {
		return nil, caller.replyTooLarge()
	}
	return r.deliveries, nil
}

func (r *reception) admit() *messages.Error {
	refusal := cmp.Or(r.checkService(r.service), r.checkHome(r.service, r.request.Group))
	if refusal != nil {
		return refusal
	}
	if r.request.Max != nil {
		r.max = min(*r.request.Max, messages.MaxHeld)
	}
	if r.request.Tx == "" {
		if r.locks.Open(r.service) >= messages.MaxTransactions {
			return messages.Busy.Errorf("service %s has %d open transactions, which is the limit; "+
				"commit or roll some back", messages.Quote(r.service), messages.MaxTransactions)
		}
		return nil
	}
	r.parent, refusal = r.locks.Find(r.service, r.request.Tx, r.now)
	if refusal != nil {
		return refusal
	}
	if max(r.parent.Held, len(r.parent.Grants)) >= messages.MaxHeld {
		return messages.TooLarge.Errorf("a transaction holds at most %d messages or receives; commit it",
			messages.MaxHeld)
	}
	r.max = min(r.max, messages.MaxHeld-r.parent.Held)
	return nil
}

// choose takes more from the transaction's own groups or, failing that, the next groups in line.
func (r *reception) choose() {
	if r.parent != nil && r.max > 0 && r.offerOwn() || r.isPaused(r.service) {
		return
	}
	wanted := min(cmp.Or(r.request.Groups, 1), messages.MaxGroupsPerReceive)
	if wanted > 1 {
		wanted = min(wanted, max(1, messages.MaxTransactions-r.locks.Open(r.service)))
		ready, _ := r.scheduler.InLine(r.service, r.present())
		r.deliveries = make([]messages.Delivery, 0, min(wanted, ready))
	}
	for misfiled := 0; len(r.deliveries) < wanted && misfiled < messages.SweepStep; {
		next, found := r.scheduler.Next(r.service, r.present())
		switch {
		case !found:
			return
		case r.offer(next):
		case r.gate != nil && r.gate.Refused:
			r.gate.Refile()
			r.settle()
			misfiled++
		case !r.outOfSpace && r.hasLeftLine(next.Name):
			misfiled++
		case !r.outOfSpace || !r.parkOversized(next.Name):
			return
		}
		if r.outOfSpace {
			return
		}
	}
}

// hasLeftLine reports whether what fell due in a group, when it was offered, has left it nothing to deliver.
func (r *reception) hasLeftLine(name group.Name) bool { return r.groups.Summary(name).Depth == 0 }

// offerOwn reports whether one of the transaction's groups had more.
func (r *reception) offerOwn() bool {
	complete := r.parent.IsComplete()
	now := r.present()
	for _, grant := range r.parent.Grants {
		if grant.RepeatsGroup || complete && grant.IsDrained(now) {
			continue
		}
		standing := r.scheduler.Look(grant.Group)
		if complete && standing.Shown == standing.Depth && !r.clock.Due(standing.Deadline, r.now) {
			grant.MarkDrained(standing.Deadline)
		} else if r.offer(standing) || r.outOfSpace {
			return true
		}
	}
	return false
}

// parkOversized takes a group out of the line if no reply can hold its next delivery, which happens
// once max_payload has been lowered. It parks whatever on_poison says, since no worker has failed.
func (r *reception) parkOversized(name group.Name) bool {
	first := &group.Select{Max: 1, BytesLeft: r.config.Limits.ReplyBytes() - messages.BatchReplyBytes}
	r.groups.Ask(name, first)
	if len(first.Refs) > 0 || !first.OutOfSpace {
		return false
	}
	park := &group.Park{
		Reason: "the message and its group's state do not fit in the NATS server's max_payload; " +
			"raise that, and resume the group",
	}
	r.mustMakeEntry(nil, func() {
		r.askGroup(name, park)
		r.poisoned(name, park.Ref, messages.PoisonPark, park.Reason)
	}, nil)
	r.outOfSpace = false
	return true
}

// offer locks a group if it has something for this receive.
func (r *reception) offer(standing scheduler.Standing) bool {
	name := standing.Name
	r.gate = nil
	if standing.Holder != 0 && (r.parent == nil || standing.Holder != r.parent.Number()) {
		return false
	}
	if r.clock.Due(standing.Deadline, r.now) {
		r.mustMakeEntry(nil, func() { r.expireGroup(name, messages.SweepStep) }, nil)
		standing = r.scheduler.Look(name)
	}
	if r.max > 0 && (r.isPaused(r.service) || standing.Waiting(r.present()) != messages.GroupReady) {
		return false
	}
	selected := reuse(&r.reused.selection, group.Select{
		Max: r.max, Endpoint: r.endpoint, BytesLeft: r.caller.bytesLeft,
	})
	if r.parent != nil {
		selected.Shown = r.parent.ShownIDs()
		selected.ShownTo = r.parent.Serial()
		selected.ShowingTo = r.locks.LastGrant() + 1
	}
	r.gate = r.scheduler.Gate(name, standing.Holder, r.present())
	if r.gate != nil {
		selected.Admits = r.gate.Admits
		if r.request.OneIfRated && r.gate.HasRate() {
			selected.Max = min(r.max, 1)
		}
	}
	r.groups.Ask(name, selected)
	r.outOfSpace = selected.OutOfSpace
	if len(selected.Refs) == 0 && (r.max > 0 || r.outOfSpace) {
		return false
	}
	if !r.addRecords(name, selected) {
		return false
	}
	r.caller.bytesLeft = selected.BytesLeft
	delivery := selected.Delivery
	if r.request.Endpoints {
		listed := &group.ListEndpoints{BytesLeft: r.caller.bytesLeft, Max: r.request.MaxEndpoints}
		r.groups.Ask(name, listed)
		r.caller.bytesLeft = listed.BytesLeft
		delivery.Endpoints = listed.Endpoints
		delivery.MoreEndpoints = listed.More
	}
	if r.forked {
		delivery.Now = new(r.Now())
	}
	grant := r.lock(r.caller.Client, r.parent, name, selected.Refs, r.request.LockFor)
	if r.gate != nil && len(selected.Refs) > 0 {
		r.gate.Pass(grant.Number(), len(selected.Refs))
		delivery.Rated = r.gate.HasRate()
	}
	delivery.Tx = r.locks.Token(grant)
	r.deliveries = append(r.deliveries, delivery)
	return true
}

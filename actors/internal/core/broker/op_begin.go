package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (c *commit) begin(op *messages.Op, result *messages.Result) *messages.Error {
	contract, refusal := c.contractFor(c.service, op.To, op.Contract, op.Strict)
	if refusal != nil {
		return refusal
	}
	if _, taken := c.groups.FindHandle(c.service, op.Handle); taken {
		return messages.HandleInUse.Errorf("service %s already has a dialog with handle %s; "+
			"end that one, or choose another handle", messages.Quote(c.service), messages.Quote(op.Handle))
	}
	id := events.InitiatorOf(c.change.NextDialog())
	joined, refusal := c.initiatorGroup(op, id)
	otherBroker := c.homeOf(op.To, op.ToGroup, c.service, c.postID(op.To).name)
	if refusal == nil && otherBroker == "" {
		refusal = c.checkDepth(op.To)
	}
	if refusal != nil {
		return refusal
	}
	endpoint := &events.Endpoint{
		Id: uint64(id), Handle: op.Handle, Label: op.Label, Peer: c.catalog.Intern(op.To), PeerGroup: op.ToGroup,
		Contract: contract, ContractRevision: c.revision(contract),
	}
	if otherBroker != "" {
		endpoint.Remote = c.remoteFor(otherBroker, id.Dialog())
	}
	lifetime := cmp.Or(op.Lifetime, c.catalog.Declared().Services[c.service].Lifetime)
	if lifetime != nil && *lifetime != messages.Never {
		endpoint.ExpiresAt = c.clock.Later(c.now, *lifetime)
	}
	c.prioritize(c.service, endpoint)
	c.askGroup(joined, &group.Open{Endpoint: endpoint})
	c.lastBegun = endpoint.HandleName()
	delete(c.faulted, c.lastBegun)
	*result = messages.Result{Dialog: endpoint.DialogName(), Handle: c.lastBegun, Group: joined.Name}
	return nil
}

// initiatorGroup returns the group that a new dialog's initiator joins.
func (c *commit) initiatorGroup(op *messages.Op, id events.EndpointID) (group.Name, *messages.Error) {
	switch {
	case op.Related != "":
		related, refusal := c.endpoint(op.Related)
		return related.Group, refusal
	case op.Group != "" || c.grant != nil:
		return c.ownGroup(op.Group)
	default:
		return group.Name{Owner: c.service, Name: id.Group()}, nil
	}
}

// contractFor returns the contract of a begin or post. If strict, the target must accept it, and its sender, now.
func (b *Broker) contractFor(from, to, given string, strict bool) (string, *messages.Error) {
	contract := cmp.Or(given, b.catalog.FirstContract(to))
	refusal := b.catalog.CheckContract(contract)
	if refusal == nil && strict {
		refusal = cmp.Or(b.catalog.CheckTarget(to, contract), b.catalog.CheckSender(to, from))
	}
	return contract, refusal
}

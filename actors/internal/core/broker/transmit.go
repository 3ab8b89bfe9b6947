package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// askAndTransmit has a group run a command, and passes on what that emits for other endpoints. It reports whether
// every message among those has found its endpoint.
func (b *Broker) askAndTransmit(name group.Name, command group.Command) (delivered bool) {
	b.askGroup(name, command)
	delivered = true
	for _, emitted := range b.groups.Outbound() {
		if !b.transmit(name, reuse(&b.reused.transmission, emitted)) {
			delivered = false
		}
	}
	return delivered
}

// askGroup has a group run a command that may change it, but that emits nothing for other endpoints.
func (b *Broker) askGroup(name group.Name, command group.Command) {
	b.scheduler.Touch(name)
	b.groups.Ask(name, command)
}

// transmit is the only way from one side of a dialog to the other. A message that finds no other side
// bounces, and transmit then reports false.
func (b *Broker) transmit(from group.Name, t *group.Transmission) bool {
	if t.RemoteSender != nil {
		return b.transmitRemote(from, t)
	}
	var refusal *messages.Error
	if t.Target != nil {
		target := t.TargetGroup.Owner
		refusal = cmp.Or(b.catalog.CheckTarget(target, t.Target.Contract), b.catalog.CheckSender(target, from.Owner),
			b.checkHome(target, t.TargetGroup.Name))
		if refusal == nil {
			b.prioritize(t.TargetGroup.Owner, t.Target)
			b.askGroup(t.TargetGroup, t)
			return true
		}
	} else if to, found := b.groups.GroupOf(t.To); found {
		b.askGroup(to, t)
		return true
	}
	if t.Message == nil {
		return true
	}
	b.askGroup(from, &group.Bounce{Transmission: *t, Fault: bounceFault(refusal)})
	return false
}

// bounceFault returns the error for a message that its target has refused. A nil refusal means that the other side
// has gone.
func bounceFault(refusal *messages.Error) messages.DialogError {
	switch {
	case refusal == nil:
		return messages.DialogError{
			Code: messages.ErrorPeerGone, Description: "the other side has cleaned up its endpoint",
		}
	case refusal.Code == messages.Forbidden:
		return messages.DialogError{Code: messages.ErrorAccessDenied, Description: refusal.Message}
	case refusal.Code == messages.UnknownService, refusal.Code == messages.WrongBroker:
		return messages.DialogError{Code: messages.ErrorNoSuchService, Description: refusal.Message}
	default:
		return messages.DialogError{Code: messages.ErrorContractRefused, Description: refusal.Message}
	}
}

// prioritize gives a service's new endpoint the priority that the catalog has for it.
func (b *Broker) prioritize(service string, endpoint *events.Endpoint) {
	endpoint.Priority = int32(b.catalog.Priority(endpoint.Contract, service, endpoint.Peer))
}

func (b *Broker) adviseDead(death *events.Death, count int) {
	b.newLetters = append(b.newLetters, newLetters{death.Service, count})
	// A refused post may name a service that no subject can end with.
	if len(death.Service) > messages.MaxNameBytes || !messages.IsLiteralSubject(death.Service) {
		return
	}
	b.advisories = append(b.advisories, messages.Advisory{
		Kind: messages.AdvisoryDeadLetter, Service: death.Service, Group: death.Group,
		Dialog: death.DialogName(), Reason: death.Reason, Count: count,
	})
}

// dialogName returns the id of an endpoint's dialog, or "" if there is no such endpoint.
func (b *Broker) dialogName(id events.EndpointID) string {
	if endpoint, found := b.groups.FindEndpoint(id); found {
		return endpoint.DialogName()
	}
	return ""
}

package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// tell has a group run a command that may change it, and passes on what it emits for other sides.
// It reports whether all messages among those have found theirs.
func (b *Broker) tell(name group.Name, command group.Command) (delivered bool) {
	b.command(name, command)
	delivered = true
	for _, emitted := range b.groups.Outbound() {
		if !b.transmit(name, reuse(&b.reused.transmission, emitted)) {
			delivered = false
		}
	}
	return delivered
}

// command is tell for a command that emits nothing.
func (b *Broker) command(name group.Name, command group.Command) {
	b.schedule.Touch(name)
	b.groups.Ask(name, command)
}

// transmit is the only way from one side of a dialog to the other. A message that finds no other side
// bounces, and transmit then reports false.
func (b *Broker) transmit(from group.Name, t *group.Transmission) bool {
	if t.Abroad != nil {
		return b.transmitAbroad(from, t)
	}
	var refusal *messages.Error
	if t.Target != nil {
		target := t.TargetGroup.Owner
		refusal = cmp.Or(b.catalog.CheckTarget(target, t.Target.Contract), b.catalog.CheckSender(target, from.Owner),
			b.checkHome(target, t.TargetGroup.Name))
		if refusal == nil {
			b.prioritize(t.TargetGroup.Owner, t.Target)
			b.command(t.TargetGroup, t)
			return true
		}
	} else if to, found := b.groups.GroupOf(t.To); found {
		b.command(to, t)
		return true
	}
	if t.Message == nil {
		return true
	}
	b.command(from, &group.Bounce{Transmission: *t, Fault: bounceFault(refusal)})
	return false
}

// bounceFault is the error for a message that its target has refused or, with no refusal, that has none.
func bounceFault(refusal *messages.Error) messages.DialogError {
	switch {
	case refusal == nil:
		return messages.DialogError{Code: messages.ErrorPeerGone, Description: "the other side has cleaned up its endpoint"}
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
	if side, found := b.groups.Side(id); found {
		return side.DialogName()
	}
	return ""
}

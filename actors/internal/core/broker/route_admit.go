package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// The sender's broker has checked each message by its own catalog. What decides is the receiver's.

// fault names both brokers, since the error is read far from where it was made.
func (d *incomingBatch) fault(code int64, reason string) *messages.DialogError {
	description := fmt.Sprintf("broker %s refused a message from broker %s: %s", d.config.Name, d.link.Broker, reason)
	return &messages.DialogError{Code: code, Description: description}
}

// disagreement is fault for what the sender's catalog has let through.
func (d *incomingBatch) disagreement(code int64, reason string) *messages.DialogError {
	return &messages.DialogError{Code: code, Description: fmt.Sprintf(
		"the catalogs of brokers %s and %s disagree; at %s, %s", d.link.Broker, d.config.Name, d.config.Name, reason)}
}

// admit judges a new dialog or post, and returns the revision of its contract here.
func (d *incomingBatch) admit() (revision uint64, _ *messages.DialogError) {
	item := d.item
	service := d.key.Service
	if refusal := d.checkNames(); refusal != nil {
		return 0, d.fault(messages.ErrorCannotCross, refusal.Message)
	}
	// This comes first, so that a stranger learns no more of the catalog.
	if refusal := d.catalog.CheckRoute(service, item.From, d.link.Broker); refusal != nil {
		return 0, d.fault(messages.ErrorAccessDenied, refusal.Message)
	}
	if !d.catalog.HasService(service) {
		return 0, d.disagreement(messages.ErrorNoSuchService, "there is no service "+messages.Quote(service))
	}
	if fault := d.checkPlacement(); fault != nil {
		return 0, fault
	}
	if events.Due(item.Opening.ExpiresAt, d.now) {
		return 0, d.fault(messages.ErrorLifetime, "the dialog's lifetime has run out")
	}
	revision, isKnown := d.revisionWith(item.Contract, item.Opening.Terms)
	// An answer that is redriven comes as a post, to a service that need not be the target of any contract.
	isRedriven := item.OneWay && item.Message.FirstDialog != 0
	isKnown = isKnown && d.catalog.CheckContract(item.Contract) == nil
	if isRedriven && isKnown && d.checkContent(revision, messages.Target) == nil {
		return revision, nil
	}
	if refusal := d.catalog.CheckTarget(service, item.Contract); refusal != nil {
		return 0, d.disagreement(messages.ErrorContractRefused, refusal.Message)
	}
	// All that a post needs of its contract is its own type.
	if !isKnown && !item.OneWay {
		reason := fmt.Sprintf("contract %s has other terms", messages.Quote(item.Contract))
		return 0, d.disagreement(messages.ErrorContractRefused, reason)
	}
	return revision, d.checkContent(revision, messages.Initiator)
}

func (d *incomingBatch) checkNames() *messages.Error {
	item := d.item
	opening := item.Opening
	_, isOpen := d.groups.Crossing(d.remote())
	switch {
	case isOpen:
		return messages.BadRequest.Errorf("its dialog is open already")
	case opening.Id != "" && !messages.IsReserved(item.From):
		// It would stand among the ids of that service's commits.
		return messages.BadRequest.Errorf("only a post or a call has an id")
	case opening.Id != "" && (!isIDFor(d.key.Service, opening.Id) || len(opening.Digest) == 0):
		// It could make a message for another service pass for a repeat.
		return messages.BadRequest.Errorf("its id is not one for service %s", messages.Quote(d.key.Service))
	}
	// A redriven message may be from anyone, or from nobody.
	var badSender *messages.Error
	if item.From != "" && !messages.IsReserved(item.From) {
		badSender = messages.CheckServiceName("from", item.From)
	}
	return cmp.Or(badSender, messages.CheckChosenID("to_group", item.Group),
		messages.CheckID("group", opening.FromGroup))
}

func (d *incomingBatch) checkPlacement() *messages.DialogError {
	service := d.key.Service
	here := d.brokersIn(d.catalog, service)
	if there := d.batch.Brokers; len(there) > 0 && !slices.Equal(here, there) {
		reason := fmt.Sprintf("service %s lives on %q, not on %q", messages.Quote(service), here, there)
		return d.disagreement(messages.ErrorNoSuchService, reason)
	}
	if refusal := d.checkHome(service, d.item.Group); refusal != nil {
		return d.disagreement(messages.ErrorNoSuchService, refusal.Message)
	}
	return nil
}

// revisionWith returns the revision of a contract that has certain terms, or else the present one. An earlier
// one will do, as it does for a dialog that began here before the contract was changed.
func (b *Broker) revisionWith(contract string, digest uint64) (revision uint64, found bool) {
	present := b.revision(contract)
	if b.termsDigest(present) == digest {
		return present, true
	}
	for earlier, terms := range b.contracts.All() {
		if (*terms).Contract == contract && b.termsDigest(uint64(earlier)) == digest {
			return uint64(earlier), true
		}
	}
	return present, false
}

// checkContent judges the current message as one that a role has sent.
func (d *incomingBatch) checkContent(revision uint64, role messages.Role) *messages.DialogError {
	message := d.item.Message
	body, badBody := readBody(message.Form, d.body, d.config.Limits)
	refusal := cmp.Or(messages.CheckName("type", message.Type), messages.Headers(message.Headers).Validate(), badBody)
	if refusal != nil {
		return d.fault(messages.ErrorCannotCross, refusal.Message)
	}
	_, refusal = catalog.ResolveType(d.terms(revision), role, message.Type)
	refusal = cmp.Or(refusal, d.packet.checkBody(d.catalog, d.item, &body))
	if refusal != nil {
		return d.disagreement(messages.ErrorContractRefused, refusal.Message)
	}
	return nil
}

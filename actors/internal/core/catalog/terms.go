package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Terms returns a declared contract, without its revision.
func (c *Catalog) Terms(contract string) *events.ContractDefined {
	terms := &events.ContractDefined{Contract: contract, Senders: map[string]string{}}
	for messageType, sender := range c.declared.Contracts[contract] {
		terms.Senders[messageType] = string(sender)
	}
	return terms
}

// ResolveType returns the type of a message that role sends, or a refusal. Nil terms are those of
// the built-in contract.
func ResolveType(terms *events.ContractDefined, role messages.Role, messageType string) (string, *messages.Error) {
	if terms == nil {
		return cmp.Or(messageType, messages.DefaultType), nil
	}
	maySend := func(name string) bool {
		sender := messages.Role(terms.Senders[name])
		return sender == role || sender == messages.Any
	}
	if maySend(messageType) {
		return messageType, nil
	}
	types := slices.Sorted(maps.Keys(terms.Senders))
	allowed := slices.DeleteFunc(types, func(name string) bool { return !maySend(name) })
	switch {
	case messageType == "" && len(allowed) == 1:
		return allowed[0], nil
	case messageType == "" && maySend(messages.DefaultType):
		return messages.DefaultType, nil
	case len(allowed) == 0:
		return "", messages.ContractViolation.Errorf("contract %s lets the %s send nothing; it can only end",
			messages.Quote(terms.Contract), role)
	case messageType == "":
		return "", messages.ContractViolation.Errorf("type is missing, and contract %s lets the %s send several: %q",
			messages.Quote(terms.Contract), role, allowed)
	default:
		return "", messages.ContractViolation.Errorf("contract %s does not let the %s send %s, only %q",
			messages.Quote(terms.Contract), role, messages.Quote(messageType), allowed)
	}
}

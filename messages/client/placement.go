package client

import (
	"errors"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// brokerMark joins a name that a broker has generated to the name of that broker.
const brokerMark = "@"

// SplitName parts a generated handle or group, such as ~gt7@eu, into the name that its broker knows
// and that broker. Any other name comes back as it is, with no broker.
func SplitName(name string) (local, broker string) {
	if !messages.IsGenerated(name) {
		return name, ""
	}
	local, broker, _ = strings.Cut(name, brokerMark)
	return local, broker
}

// JoinName is the inverse of [SplitName]. It leaves a name that was chosen, or has its broker, as it is.
func JoinName(name, broker string) string {
	if !messages.IsGenerated(name) || strings.Contains(name, brokerMark) {
		return name
	}
	return name + brokerMark + broker
}

// placement is where a service lives, as seen from the broker that a client has entered.
type placement struct {
	entry string
	// home takes the requests that name nothing of another broker. It is entry, if the service lives there.
	home string
	// brokers is empty for a service that is only at home.
	brokers []string
	// isSpread stays as it is when brokers is narrowed.
	isSpread bool
}

func place(entry string, brokers []string) placement {
	p := placement{entry: entry, home: entry, brokers: brokers, isSpread: len(brokers) > 1}
	if len(brokers) > 0 && !slices.Contains(brokers, entry) {
		p.home = brokers[0]
	}
	return p
}

func (p placement) all() []string {
	if len(p.brokers) == 0 {
		return []string{p.home}
	}
	return p.brokers
}

func (p placement) only(broker string) placement {
	p.brokers = []string{broker}
	return p
}

// brokerOf returns the one that holds a group, and the group's name there.
func (p placement) brokerOf(group string) (broker, local string) {
	local, broker = SplitName(group)
	switch {
	case broker != "":
		return broker, local
	case messages.IsGenerated(group) || len(p.brokers) == 0:
		return p.home, group
	default:
		return messages.BrokerOf(group, p.brokers), group
	}
}

// narrow keeps the broker of a group, if one is named, and gives that its name there.
func (p placement) narrow(group *string) placement {
	if *group == "" {
		return p
	}
	broker, local := p.brokerOf(*group)
	*group = local
	return p.only(broker)
}

// narrowByPrefix is narrow for the start of a name, which tells a broker only by its mark.
func (p placement) narrowByPrefix(prefix *string) placement {
	if _, broker := SplitName(*prefix); broker == "" {
		return p
	}
	return p.narrow(prefix)
}

// marks reports whether a broker's names could be taken for another's. Each counts its names from 1.
func (p placement) marks(broker string) bool { return p.isSpread || broker != p.home }

// mark adds its broker to a generated name, where that is needed.
func (p placement) mark(broker string, name *string) {
	if p.marks(broker) {
		*name = JoinName(*name, broker)
	}
}

func (p placement) markMessages(broker string, list []messages.Message) {
	for i := range list {
		p.mark(broker, &list[i].Handle)
		p.markDialog(broker, &list[i].Dialog)
	}
}

func (p placement) markEndpoint(broker string, endpoint *messages.Endpoint) {
	p.mark(broker, &endpoint.Handle)
	p.markDialog(broker, &endpoint.Dialog)
}

// markDialog goes by entry, since a dialog's id stands by itself, with no service to tell its home.
func (p placement) markDialog(broker string, dialog *string) {
	if p.isSpread || broker != p.entry {
		*dialog = JoinName(*dialog, broker)
	}
}

// foreign returns a broker's name, unless it is the one entered.
func (p placement) foreign(broker string) string {
	if broker == p.entry {
		return ""
	}
	return broker
}

// blame names the broker in an error, unless the caller knows it.
func (p placement) blame(broker string, err error) error {
	if err == nil || broker == p.entry {
		return err
	}
	if _, isBlamed := errors.AsType[*BrokerError](err); isBlamed {
		return err
	}
	return &BrokerError{Broker: broker, Err: err}
}

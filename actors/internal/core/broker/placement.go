package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
)

// homeOf returns the other broker that a new dialog or post goes to, or "" if it stays here. A named group always
// goes to the same broker. So does an id, so that its repeats are recognised there.
func (b *Broker) homeOf(service, group, sender, id string) string {
	brokers := b.catalog.Brokers(service)
	if brokers == nil {
		return ""
	}
	// A source or a schedule runs on one broker, which would otherwise get all its work.
	spreads := sender == messages.FromSource || sender == messages.FromSchedule
	var home string
	switch {
	case group != "" && !messages.IsGenerated(group):
		home = messages.BrokerOf(group, brokers)
	case id != "":
		home = messages.BrokerOf(id, brokers)
	case !spreads && slices.Contains(brokers, b.config.Name):
		return ""
	default:
		b.roundRobin = with(b.roundRobin, service, b.roundRobin[service]+1)
		home = brokers[b.roundRobin[service]%len(brokers)]
	}
	if home == b.config.Name {
		return ""
	}
	return home
}

// checkHome refuses a service that lives elsewhere, or a named group of it that does. The group may be empty.
func (b *Broker) checkHome(service, group string) *messages.Error {
	brokers := b.catalog.Brokers(service)
	if brokers == nil {
		return nil
	}
	var refusal *messages.Error
	switch {
	case group != "" && !messages.IsGenerated(group):
		home := messages.BrokerOf(group, brokers)
		if home == b.config.Name {
			return nil
		}
		refusal = messages.WrongBroker.Errorf("group %s of service %s lives on broker %s, not on %s; ask there",
			messages.Quote(group), messages.Quote(service), home, b.config.Name)
		refusal.Broker = home
	case slices.Contains(brokers, b.config.Name):
		return nil
	default:
		refusal = messages.WrongBroker.Errorf("service %s lives on %q, not on broker %s; ask there",
			messages.Quote(service), brokers, b.config.Name)
		refusal.Broker = brokers[0]
	}
	refusal.Brokers = brokers
	return refusal
}

// checkKeys refuses the key commands of a service whose keys are not here, or not in one place.
func (b *Broker) checkKeys(name string) *messages.Error {
	if len(b.catalog.Brokers(name)) > 1 && b.catalog.Declared().Services[name].Keys != messages.KeysPerBroker {
		return messages.BadRequest.Errorf("service %s is spread over several brokers, and each has its own keys; "+
			"use its groups' state, or give it keys: %s", messages.Quote(name), messages.KeysPerBroker)
	}
	return b.checkHome(name, "")
}

// brokersIn returns those that a catalog puts a service on, as this broker reads it.
func (b *Broker) brokersIn(in *catalog.Catalog, service string) []string {
	if brokers := in.Brokers(service); brokers != nil {
		return brokers
	}
	return []string{b.config.Name}
}

// checkMoves refuses a catalog that would leave anything where nobody looks for it.
func (b *Broker) checkMoves(next *catalog.Catalog) *messages.Error {
	for _, name := range slices.Sorted(maps.Keys(next.Declared().Services)) {
		before, after := b.brokersIn(b.catalog, name), b.brokersIn(next, name)
		if !b.catalog.HasService(name) || slices.Equal(before, after) {
			continue
		}
		if held := b.obstacleToMove(name); held != "" {
			const rule = "the brokers of service %s cannot change from %q to %q while broker %s has %s"
			return messages.Conflict.Errorf(rule, messages.Quote(name), before, after, b.config.Name, held)
		}
	}
	return nil
}

// obstacleToMove describes what this broker still holds of a service, or returns "".
func (b *Broker) obstacleToMove(service string) string {
	if b.scheduler.Service(service).Groups > 0 {
		return "groups of it; let them finish, or use parley remove"
	}
	for range b.scopes.From(service, "") {
		return "keys of it; remove them"
	}
	for key, span := range b.routes.Spans() {
		if key.Service == service && key.Opening && span.Len() > 0 {
			return "messages for it that wait for broker " + key.Broker + "; let them go, or use parley skip --route"
		}
	}
	return ""
}

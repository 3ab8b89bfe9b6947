package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
)

// Brokers returns, sorted, those that a service lives on, or nil if the catalog does not say.
func (c *Catalog) Brokers(service string) []string {
	if len(c.brokers) == 0 {
		return nil
	}
	return c.brokers[service]
}

// AllBrokers returns, sorted, those that any service lives on.
func (c *Catalog) AllBrokers() []string {
	all := slices.Concat(slices.Collect(maps.Values(c.brokers))...)
	slices.Sort(all)
	return slices.Compact(all)
}

// IsElsewhere reports whether a service lives on other brokers only.
func (c *Catalog) IsElsewhere(service, broker string) bool {
	brokers := c.Brokers(service)
	return brokers != nil && !slices.Contains(brokers, broker)
}

// RunsOn reports whether a broker runs a source or schedule that names this one, or none.
func RunsOn(named, broker string) bool { return named == "" || named == broker }

// SourcesOf returns the sources that a broker runs.
func SourcesOf(sources map[string]messages.Source, broker string) map[string]messages.Source {
	own := maps.Clone(sources)
	maps.DeleteFunc(own, func(_ string, source messages.Source) bool { return !RunsOn(source.Broker, broker) })
	return own
}

// CheckSender refuses a sender that a target does not accept.
func (c *Catalog) CheckSender(target, sender string) *messages.Error {
	if len(c.accepted) == 0 {
		return nil
	}
	senders := c.accepted[target].Services
	if senders == nil || slices.Contains(senders, sender) {
		return nil
	}
	return messages.Forbidden.Errorf("service %s does not accept messages from %s; "+
		"its accept.services says whose it does", messages.Quote(target), messages.Quote(sender))
}

// CheckRoute refuses what a broker brings for a target in a sender's name.
func (c *Catalog) CheckRoute(target, sender, broker string) *messages.Error {
	brokers := c.accepted[target].Brokers
	if brokers != nil && !slices.Contains(brokers, broker) && !slices.Contains(c.Brokers(target), broker) {
		return messages.Forbidden.Errorf("service %s does not accept broker %s; its accept.brokers says which it does",
			messages.Quote(target), messages.Quote(broker))
	}
	if c.IsElsewhere(sender, broker) {
		return messages.Forbidden.Errorf("service %s lives on %q, so broker %s cannot speak for it",
			messages.Quote(sender), c.Brokers(sender), messages.Quote(broker))
	}
	return c.CheckSender(target, sender)
}

// noteBrokers is part of making a catalog.
func (c *Catalog) noteBrokers() {
	c.brokers = map[string][]string{}
	c.accepted = map[string]messages.Accept{}
	for name, service := range c.declared.Services {
		if len(service.Brokers) > 0 {
			c.brokers[name] = service.Brokers
		}
		if service.Accept != nil {
			c.accepted[name] = *service.Accept
		}
	}
}

func checkPlacement(service *messages.Service) *messages.Error {
	brokers := service.Brokers
	switch {
	case brokers != nil && len(brokers) == 0:
		const rule = "brokers must name one or more; leave it out for a service that lives here"
		return at(messages.BadRequest.Errorf(rule), "brokers")
	case len(brokers) > messages.MaxBrokers:
		return at(messages.TooLarge.Errorf("a service lives on at most %d brokers", messages.MaxBrokers), "brokers")
	}
	// The list has been sorted, so an index would not be that of the file.
	for i, broker := range brokers {
		refusal := messages.CheckBrokerName(broker)
		if i > 0 && broker == brokers[i-1] {
			refusal = messages.BadRequest.Errorf("broker %s is listed twice", messages.Quote(broker))
		}
		if refusal != nil {
			return at(refusal, "brokers")
		}
	}
	return cmp.Or(
		at(messages.CheckChoice("keys", service.Keys, messages.KeysPerBroker), "keys"),
		at(checkAccept(service.Accept), "accept"))
}

// checkAccept does not look its services up, since those of other brokers need not be in this catalog.
func checkAccept(accept *messages.Accept) *messages.Error {
	if accept == nil {
		return nil
	}
	for i, broker := range accept.Brokers {
		if refusal := messages.CheckBrokerName(broker); refusal != nil {
			return at(refusal, "brokers", strconv.Itoa(i))
		}
	}
	for i, sender := range accept.Services {
		if refusal := CheckSenderName(sender); refusal != nil {
			return at(refusal, "services", strconv.Itoa(i))
		}
	}
	return nil
}

// CheckSenderName refuses a name that no message can be from.
func CheckSenderName(name string) *messages.Error {
	if isEntrance(name) {
		return nil
	}
	return messages.CheckServiceName("service", name)
}

// isEntrance reports whether a name is the sender of what came without a service.
func isEntrance(name string) bool {
	switch name {
	case messages.FromPost, messages.FromCall, messages.FromSource, messages.FromSchedule:
		return true
	default:
		return false
	}
}

// checkRunner refuses a source or schedule that every broker with this catalog would run for the same
// service, or whose posts a receiver would not accept.
func (c *Catalog) checkRunner(broker, sender, to string) *messages.Error {
	if refusal := messages.CheckBrokerName(cmp.Or(broker, messages.DefaultBroker)); refusal != nil {
		return at(refusal, "broker")
	}
	for _, receiver := range c.Receivers(to) {
		if broker == "" && c.Brokers(receiver) != nil {
			return messages.BadRequest.Errorf("broker is missing: service %s has brokers, so name the one broker that "+
				"runs this, or each would post the same messages", messages.Quote(receiver))
		}
		if refusal := c.CheckSender(receiver, sender); refusal != nil {
			return at(refusal, "to")
		}
	}
	return nil
}

package catalog

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
)

// Subscribers returns those of a topic, or nil if the name is not one.
func (c *Catalog) Subscribers(name string) []string { return c.declared.Topics[name].To }

// Receivers returns the services that get a post for a service or a topic.
func (c *Catalog) Receivers(to string) []string {
	if subscribers := c.Subscribers(to); subscribers != nil {
		return subscribers
	}
	return []string{to}
}

func (c *Catalog) checkTopic(name string) *messages.Error {
	subscribers := c.declared.Topics[name].To
	switch {
	case c.HasService(name):
		return messages.BadRequest.Errorf("%s cannot be both a service and a topic", messages.Quote(name))
	case len(subscribers) == 0:
		return messages.BadRequest.Errorf("topic %s needs a service in to, or its posts would be lost",
			messages.Quote(name))
	case len(subscribers) > messages.MaxSubscribers:
		return at(messages.TooLarge.Errorf("a topic has at most %d subscribers", messages.MaxSubscribers), "to")
	}
	for i, subscriber := range subscribers {
		refusal := c.CheckTarget(subscriber, c.FirstContract(subscriber))
		switch {
		case c.Subscribers(subscriber) != nil:
			refusal = messages.BadRequest.Errorf("%s is a topic, and only a service can subscribe",
				messages.Quote(subscriber))
		case slices.Contains(subscribers[:i], subscriber):
			refusal = messages.BadRequest.Errorf("service %s is listed twice", messages.Quote(subscriber))
		}
		if refusal != nil {
			return at(refusal, "to", strconv.Itoa(i))
		}
	}
	return messages.CheckServiceName("topic", name)
}

// checkEntrance refuses what posts to a service or topic by a contract and type that not all its
// receivers take. Either may be empty.
func (c *Catalog) checkEntrance(to, contract, messageType string) *messages.Error {
	for _, receiver := range c.Receivers(to) {
		contract := cmp.Or(contract, c.FirstContract(receiver))
		refusal := cmp.Or(at(c.CheckContract(contract), "contract"), at(c.CheckTarget(receiver, contract), "to"),
			at(c.checkSourceType(contract, messageType), "type"))
		if refusal != nil {
			return refusal
		}
	}
	return nil
}

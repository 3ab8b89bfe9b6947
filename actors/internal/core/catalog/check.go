package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/parley/parley/messages"
)

// check refuses the first mistake among objects, which are part of c. The refusal's path points
// into objects, so that a file's author is shown the line.
func (c *Catalog) check(objects *messages.Catalog) *messages.Error {
	return cmp.Or(
		checkEach("message_types", objects.MessageTypes, c.checkType),
		checkEach("contracts", objects.Contracts, c.checkTerms),
		checkEach("services", objects.Services, c.checkService),
		c.checkPriorities(objects.Priorities),
		c.checkBounds(),
		// All of these, since a change to a service or contract can leave one with no way in.
		checkEach("topics", c.declared.Topics, c.checkTopic),
		checkEach("sources", c.declared.Sources, c.checkSource),
		checkEach("schedules", c.declared.Schedules, c.checkSchedule),
		c.checkSinks(objects.Sinks),
	)
}

func checkEach[Object any](
	section string, objects map[string]Object, check func(name string) *messages.Error,
) *messages.Error {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if refusal := check(name); refusal != nil {
			return at(refusal, section, name)
		}
	}
	return nil
}

// at puts tokens in front of the refusal's path.
func at(refusal *messages.Error, tokens ...string) *messages.Error {
	if refusal != nil {
		refusal.Path = messages.Clip(messages.Pointer(tokens...)+refusal.Path, messages.MaxReasonBytes)
	}
	return refusal
}

func (c *Catalog) checkType(name string) *messages.Error {
	t := c.validators[name]
	badValidation := messages.CheckChoice("validation", t.Validation, messages.ValidateNone, messages.ValidateEmpty,
		messages.ValidateJSON, messages.ValidateJSONSchema, messages.ValidateXML)
	if refusal := cmp.Or(messages.CheckName("message type", name), at(badValidation, "validation")); refusal != nil {
		return refusal
	}
	if (t.Validation == messages.ValidateJSONSchema) != (t.Schema != nil) {
		return messages.BadRequest.Errorf("message type %s needs both validation json_schema and a schema, or neither",
			messages.Quote(name))
	}
	if t.Schema != nil {
		if _, err := t.copies.first(); err != nil {
			return at(explainSchema(name, err), "schema")
		}
	}
	return nil
}

func (c *Catalog) checkTerms(name string) *messages.Error {
	if name == messages.DefaultContract {
		return messages.BadRequest.Errorf("contract %q is built in; choose another name", name)
	}
	if refusal := messages.CheckName("contract", name); refusal != nil {
		return refusal
	}
	terms := c.declared.Contracts[name]
	opens := false
	for _, messageType := range slices.Sorted(maps.Keys(terms)) {
		if c.validators[messageType] == nil && messageType != messages.DefaultType {
			return at(messages.BadRequest.Errorf("there is no message type %s under message_types%s",
				messages.Quote(messageType), suggest(messageType, c.validators)), messageType)
		}
		sender := cmp.Or(terms[messageType], "nobody")
		refusal := messages.CheckChoice("sender", sender, messages.Initiator, messages.Target, messages.Any)
		if refusal != nil {
			return at(refusal, messageType)
		}
		opens = opens || sender != messages.Target
	}
	if !opens {
		return messages.BadRequest.Errorf("contract %s has no type that the initiator may send, "+
			"so no dialog could start", messages.Quote(name))
	}
	return nil
}

func (c *Catalog) checkService(name string) *messages.Error {
	if refusal := messages.CheckServiceName("service", name); refusal != nil {
		return refusal
	}
	service := c.declared.Services[name]
	for i, contract := range service.Contracts {
		if refusal := c.CheckContract(contract); refusal != nil {
			return at(refusal, "contracts", strconv.Itoa(i))
		}
	}
	switch {
	case service.Lifetime != nil && *service.Lifetime <= 0:
		return at(messages.BadRequest.Errorf("lifetime must be above 0s; leave it out for none"), "lifetime")
	case *service.MaxAttempts < 1:
		return at(messages.BadRequest.Errorf("max_attempts must be 1 or more"), "max_attempts")
	case service.MaxDepth != nil && *service.MaxDepth < 1:
		return at(messages.BadRequest.Errorf("max_depth must be 1 or more; leave it out for no quota"), "max_depth")
	case *service.RetryDelay == messages.Never:
		return at(messages.BadRequest.Errorf("retry_delay cannot be never; set max_attempts to 1"), "retry_delay")
	}
	policies := []messages.Poison{messages.PoisonPark, messages.PoisonFail, messages.PoisonPause}
	return cmp.Or(
		at(messages.CheckChoice("on_poison", service.OnPoison, policies...), "on_poison"),
		at(messages.CheckSpan("retry_delay", *service.RetryDelay), "retry_delay"),
		at(checkIDWindow(service.IDWindow), "id_window"),
		at(checkIndexes(service.Indexes), "indexes"),
		at(c.checkLimits(name), "limits"),
		checkPlacement(&service))
}

func (c *Catalog) checkPriorities(rules []messages.Priority) *messages.Error {
	for i, rule := range rules {
		var refusal *messages.Error
		switch {
		case rule.Level < messages.MinPriority || rule.Level > messages.MaxPriority:
			const limits = "level must be from %d to %d"
			refusal = at(messages.BadRequest.Errorf(limits, messages.MinPriority, messages.MaxPriority), "level")
		case c.priorities[rule.PriorityMatch] != rule.Level:
			refusal = messages.BadRequest.Errorf("two rules give different levels to %s",
				priorityName(rule.PriorityMatch))
		default:
			refusal = cmp.Or(at(c.CheckContract(cmp.Or(rule.Contract, messages.DefaultContract)), "contract"),
				at(c.checkMatched(rule.Local), "local"), at(c.checkRemote(rule.Remote), "remote"))
		}
		if refusal != nil {
			return at(refusal, "priorities", strconv.Itoa(i))
		}
	}
	return nil
}

func (c *Catalog) checkRemote(service string) *messages.Error {
	if isEntrance(service) {
		return nil
	}
	return c.checkMatched(service)
}

func (c *Catalog) checkMatched(service string) *messages.Error {
	if service == "" {
		return nil
	}
	_, refusal := c.Service(service)
	return refusal
}

func (c *Catalog) checkBounds() *messages.Error {
	if bounds := c.declared.State; bounds.Min > bounds.Max || bounds.Min == messages.Never {
		const rule = "min_ttl (%s) must be a duration no longer than max_ttl (%s)"
		return at(messages.BadRequest.Errorf(rule, bounds.Min, bounds.Max), "state")
	}
	return at(messages.CheckSpan("min_ttl", c.declared.State.Min), "state", "min_ttl")
}

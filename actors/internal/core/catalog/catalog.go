// Package catalog holds services, contracts, message types and priorities, and their rules.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
)

// Catalog never changes, so any goroutine may use it. Every default in it is filled in.
type Catalog struct {
	declared   messages.Catalog
	validators map[string]*validator
	priorities map[messages.PriorityMatch]int
	// openingTypes has, by contract, the type of an initiator's message that names none.
	openingTypes map[string]string
	// names has each service's as its own value.
	names      map[string]string
	timetables map[string]*Timetable
	// limits and idWindows have only the services that set them.
	limits    map[string]*Limits
	idWindows map[string]messages.Duration
	// So have these.
	brokers  map[string][]string
	accepted map[string]messages.Accept

	hasCostlyTypes bool
	// impliesCostlyTypes tells that a send may have one without naming it.
	impliesCostlyTypes bool
}

// Empty returns the catalog of a new broker.
func Empty() *Catalog {
	bounds := &messages.TTLBounds{Min: messages.DefaultMinTTL, Max: messages.DefaultMaxTTL}
	return index(messages.Catalog{State: bounds}, &Catalog{})
}

func encode[T any](object T) messages.JSON {
	encoded, err := messages.EncodeSorted(object)
	if err != nil {
		panic(fmt.Sprintf("what was read as JSON cannot be written as JSON: %v", err))
	}
	return encoded
}

func index(declared messages.Catalog, before *Catalog) *Catalog {
	c := &Catalog{declared: declared, validators: map[string]*validator{}, priorities: map[messages.PriorityMatch]int{}}
	for name, messageType := range declared.MessageTypes {
		known := before.validators[name]
		if !known.implements(messageType) {
			known = newValidator(messageType, false)
		}
		c.validators[name] = known
	}
	for _, rule := range declared.Priorities {
		c.priorities[rule.PriorityMatch] = rule.Level
	}
	c.openingTypes = map[string]string{messages.DefaultContract: messages.DefaultType}
	for name := range declared.Contracts {
		// Where there is none, the broker refuses the message.
		c.openingTypes[name], _ = ResolveType(c.Terms(name), messages.Initiator, "")
	}
	c.names = map[string]string{}
	for name := range declared.Services {
		c.names[name] = name
	}
	c.timetables = timetablesOf(declared.Schedules)
	c.limits = limitsOf(declared.Services)
	c.idWindows = idWindowsOf(&declared)
	c.noteCostlyTypes()
	c.noteBrokers()
	return c
}

// Declared returns the objects of the catalog. The caller must not change them.
func (c *Catalog) Declared() *messages.Catalog { return &c.declared }

// HasService reports whether name is a service.
func (c *Catalog) HasService(name string) bool {
	_, found := c.names[name]
	return found
}

// Intern returns the catalog's own copy of a service's name, and any other as it is. Rows that share that
// copy take less memory, and their keys are compared without reading it.
func (c *Catalog) Intern(name string) string { return cmp.Or(c.names[name], name) }

// Service returns a service, or a refusal that names the nearest.
func (c *Catalog) Service(name string) (*messages.Service, *messages.Error) {
	service, found := c.declared.Services[name]
	if !found && c.Subscribers(name) != nil {
		return nil, messages.UnknownService.Errorf("%s is a topic, which takes only posts", messages.Quote(name))
	}
	if !found {
		return nil, messages.UnknownService.Errorf("there is no service %s (parley apply declares services)%s",
			messages.Quote(name), suggest(name, c.declared.Services))
	}
	return &service, nil
}

// CheckContract refuses a name that is not a contract.
func (c *Catalog) CheckContract(name string) *messages.Error {
	if _, found := c.declared.Contracts[name]; found || name == messages.DefaultContract {
		return nil
	}
	return messages.UnknownContract.Errorf("there is no contract %s%s",
		messages.Quote(name), suggest(name, c.declared.Contracts, messages.DefaultContract))
}

// FirstContract returns the contract of a dialog with this target that names none. For a topic it is
// that of the first subscriber.
func (c *Catalog) FirstContract(target string) string {
	if subscribers := c.Subscribers(target); len(subscribers) > 0 {
		target = subscribers[0]
	}
	if accepted := c.declared.Services[target].Contracts; len(accepted) > 0 {
		return accepted[0]
	}
	return messages.DefaultContract
}

// CheckTarget refuses a target that is missing or does not accept the contract.
func (c *Catalog) CheckTarget(target, contract string) *messages.Error {
	service, refusal := c.Service(target)
	if refusal == nil && !slices.Contains(service.Contracts, contract) {
		return messages.ContractViolation.Errorf("service %s does not accept contract %s; it accepts %q",
			messages.Quote(target), messages.Quote(contract), service.Contracts)
	}
	return refusal
}

// Priority returns that of a new endpoint. Contract outranks local, which outranks remote.
func (c *Catalog) Priority(contract, local, remote string) int {
	if len(c.priorities) == 0 {
		return messages.DefaultPriority
	}
	for _, contract := range [...]string{contract, ""} {
		for _, local := range [...]string{local, ""} {
			for _, remote := range [...]string{remote, ""} {
				match := messages.PriorityMatch{Contract: contract, Local: local, Remote: remote}
				if level, found := c.priorities[match]; found {
					return level
				}
			}
		}
	}
	return messages.DefaultPriority
}

func suggest[Object any](wrong string, objects map[string]Object, builtIn ...string) string {
	return messages.Suggest(wrong, slices.AppendSeq(builtIn, maps.Keys(objects)))
}

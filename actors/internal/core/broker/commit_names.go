package broker

import (
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
)

// handle returns the handle that an operation means.
func (c *commit) handle(given string) (string, *messages.Error) {
	switch index, refers := strings.CutPrefix(given, messages.BegunPrefix); {
	case refers:
		op, err := strconv.ParseUint(index, 10, 31)
		if err == nil && int(op) < len(c.results) && c.results[op].Handle != "" {
			return c.results[op].Handle, nil
		}
		return "", messages.BadRequest.Errorf("handle %s names no earlier begin of this commit", messages.Quote(given))
	case given != "":
		return given, nil
	case c.grant != nil:
		return "", messages.BadRequest.Errorf("handle is missing; "+
			"with tx it is always needed (%s is the dialog that op 0 begins)", messages.BegunBy(0))
	case c.lastBegun == "":
		return "", messages.BadRequest.Errorf("handle is missing, and this commit has begun no dialog")
	}
	return c.lastBegun, nil
}

// endpoint returns the endpoint that an operation means, once its lifetime has been checked.
func (c *commit) endpoint(given string) (group.EndpointInfo, *messages.Error) {
	handle, refusal := c.handle(given)
	if refusal != nil {
		return group.EndpointInfo{}, refusal
	}
	endpoint, found := c.groups.FindHandle(c.service, handle)
	if !found {
		return endpoint, unknownHandle(c.service, handle)
	}
	if c.clock.Due(endpoint.Lifetime, c.now) {
		c.askAndTransmit(endpoint.Group, &group.ExpireDialog{Endpoint: endpoint.ID()})
	}
	return endpoint, nil
}

func unknownHandle(service, handle string) *messages.Error {
	return messages.UnknownHandle.Errorf("service %s has no dialog with handle %s: it has ended, or was never begun",
		messages.Quote(service), messages.Quote(handle))
}

// ownGroup returns the group that an operation means.
func (c *commit) ownGroup(given string) (group.Name, *messages.Error) {
	name := group.Name{Owner: c.service, Name: given}
	switch {
	case given == "" && c.grant == nil:
		return name, messages.BadRequest.Errorf("group is missing, and there is no tx to take it from")
	case given == "":
		return c.grant.Grants[0].Group, nil
	case messages.IsGenerated(given) && !c.scheduler.IsTouched(name) && !c.isListed(name):
		return name, messages.NotFound.Errorf("service %s has no group %s; "+
			"a generated group goes with its last dialog and timer", messages.Quote(c.service), messages.Quote(given))
	}
	return name, c.checkHome(c.service, given)
}

func (b *Broker) isListed(name group.Name) bool {
	standing := b.scheduler.Look(name)
	return standing.Listed()
}

// claim refuses a group that another transaction holds. A commit never waits for one.
func (c *commit) claim(name group.Name) *messages.Error {
	if c.grant != nil && c.grant.Group == name {
		return nil
	}
	holder := c.scheduler.Holder(name)
	if holder == 0 || c.grant != nil && holder == c.grant.Number() {
		return nil
	}
	return groupLocked(name)
}

func groupLocked(name group.Name) *messages.Error {
	return messages.GroupLocked.Errorf("group %s is held by another transaction; try again when that has ended",
		messages.Quote(name.Name))
}

func (c *commit) claimGroup(given string) (group.Name, *messages.Error) {
	name, refusal := c.ownGroup(given)
	if refusal != nil {
		return name, refusal
	}
	return name, c.claim(name)
}

func (c *commit) claimEndpoint(handle string) (group.EndpointInfo, *messages.Error) {
	endpoint, refusal := c.endpoint(handle)
	if refusal != nil {
		return endpoint, refusal
	}
	return endpoint, c.claim(endpoint.Group)
}

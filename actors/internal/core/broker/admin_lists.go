package broker

import (
	"cmp"
	"strings"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) listGroups(query *messages.GroupsQuery) (*messages.Groups, *messages.Error) {
	list := &messages.Groups{Groups: []messages.Group{}}
	pager, badPage := b.newPager(query.Page, &list.Paged)
	if refusal := cmp.Or(b.checkService(query.Service), badPage, checkGroupStatus(query.Status)); refusal != nil {
		return nil, refusal
	}
	candidates, refusal := b.groupsInOrder(query)
	if refusal != nil {
		return nil, refusal
	}
	filter := &messages.GroupFilter{Prefix: query.Prefix, Reason: query.Reason, Status: query.Status}
	for cursor, standing := range candidates {
		if !pager.scan(cursor) {
			break
		}
		if !b.picks(filter, &standing) {
			continue
		}
		shown := b.describeGroup(&standing)
		if !pager.take(cursor, jsonsize.Measure(&shown)) {
			break
		}
		list.Groups = append(list.Groups, shown)
	}
	return list, nil
}

// listStates is the operator's way to a read verb, so the service is in the query and not in the subject.
func (b *Broker) listStates(_ string, query *messages.StatesQuery) (*messages.GroupStates, int, *messages.Error) {
	return b.readGroups(query.Service, &query.ReadGroups)
}

func (b *Broker) describeGroup(g *scheduler.Standing) messages.Group {
	failure := g.Failure.OrZero()
	described := messages.Group{
		Name: g.Name.Name, Status: b.groupStatus(g), Depth: g.Depth, Endpoints: g.Endpoints, Priority: g.Priority,
		OldestWait: b.age(g.OldestAt), Deadline: events.Time(b.groups.NextDeadline(g.Name)),
		Attempts: failure.Attempts, Reason: failure.Reason, Releases: g.Release.Count, ReleaseReason: g.Release.Reason,
	}
	if g.Failure != nil || g.Release != (scheduler.Release{}) {
		described.Message = b.headID(g)
	}
	described.StateExpiresAt = events.Time(b.clock.Time(b.groups.LivingState(g.Name, b.now).Deadline))
	if described.Status == messages.GroupRetrying {
		described.RetryAt = events.Time(b.clock.Time(g.RetryAt()))
	}
	if described.Status == messages.GroupLimited {
		var until change.Deadline
		described.Limit, until = b.scheduler.Obstacle(g.Name, b.present())
		described.RetryAt = events.Time(b.clock.Time(until))
	}
	if holder := b.locks.Transaction(g.Holder); holder != nil {
		described.LockedBy = holder.Client
		described.LockedUntil = events.Time(holder.LockedUntil)
	}
	return described
}

func (b *Broker) listDialogs(query *messages.DialogsQuery) (*messages.Dialogs, *messages.Error) {
	list := &messages.Dialogs{Endpoints: []messages.PlacedEndpoint{}}
	pager, badPage := b.newPager(query.Page, &list.Paged)
	if refusal := cmp.Or(badPage, b.checkDialogsQuery(query)); refusal != nil {
		return nil, refusal
	}
	dialog := b.localDialog(query.Dialog)
	var within group.Name
	if query.Service != "" {
		within = group.Name{Owner: query.Service, Name: query.Group}
	}
	from := max(events.ParseHandle(query.After), events.InitiatorOf(dialog))
	for id, placed := range b.groups.PlacedEndpoints(within, from) {
		if dialog != 0 && id.Dialog() != dialog || !pager.scan(id.Handle()) {
			break
		}
		if !b.picksDialog(query, placed) {
			continue
		}
		if !pager.take(id.Handle(), jsonsize.Measure(placed)) {
			break
		}
		list.Endpoints = append(list.Endpoints, *placed)
	}
	return list, nil
}

func (b *Broker) checkDialogsQuery(query *messages.DialogsQuery) *messages.Error {
	statuses := []messages.EndpointStatus{messages.EndpointOpen, messages.EndpointPeerEnded, messages.EndpointError}
	switch refusal := messages.CheckChoice("status", query.Status, statuses...); {
	case refusal != nil:
		return refusal
	case query.OlderThan < 0:
		return messages.CheckSpan("older_than", query.OlderThan)
	case query.After != "" && events.ParseHandle(query.After) == 0:
		return badCursor(query.After)
	case query.Dialog != "" && !isDialogID(query.Dialog):
		return messages.BadRequest.Errorf("%s is not a dialog id, which looks like %q",
			messages.Quote(query.Dialog), events.DialogName(1))
	case query.Service != "":
		return b.checkService(query.Service)
	}
	return nil
}

func isDialogID(name string) bool {
	dialog, _ := events.ParseDialogAt(name)
	return dialog != 0
}

// localDialog returns the number here of the dialog with an id. It is 0 if only a scan can tell, as for a post
// from another broker.
func (b *Broker) localDialog(name string) uint64 {
	dialog, origin := events.ParseDialogAt(name)
	if origin == "" || origin == b.config.Name {
		return dialog
	}
	return b.groups.LocalDialog(origin, dialog)
}

func (b *Broker) picksDialog(query *messages.DialogsQuery, e *messages.PlacedEndpoint) bool {
	_, origin := events.ParseDialogAt(query.Dialog)
	if origin != "" && origin != b.config.Name && e.Dialog != query.Dialog {
		return false
	}
	if query.HalfEnded && e.Status == messages.EndpointOpen || b.age(events.Nanos(e.Since)) < query.OlderThan {
		return false
	}
	return matches(query.Service, e.Service) && matches(query.Group, e.Group) && matches(query.Peer, e.Peer) &&
		matches(query.Status, e.Status)
}

// matches reports whether a value passes a filter, which may be empty.
func matches[Text ~string](filter, value Text) bool { return filter == "" || filter == value }

func noGroup(name group.Name) *messages.Error {
	return messages.NotFound.Errorf("service %s has no group %s; parley groups lists them",
		messages.Quote(name.Owner), messages.Quote(name.Name))
}

func (b *Broker) listKeys(query *messages.KeysQuery) (*messages.Keys, *messages.Error) {
	list, _, refusal := b.pageOfKeys(query, nil)
	return list, refusal
}

// pageOfKeys returns a page that also names these brokers, and the size of its keys.
func (b *Broker) pageOfKeys(query *messages.KeysQuery, brokers []string) (*messages.Keys, int, *messages.Error) {
	list := &messages.Keys{Keys: []messages.Key{}, Brokers: brokers}
	pager, refusal := b.newPager(query.Page, &list.Paged)
	if refusal == nil && !query.Global {
		refusal = messages.CheckServiceName("name", query.Name)
	}
	if refusal != nil {
		return nil, 0, refusal
	}
	pager.spend(jsonsize.Brokers(brokers))
	wholePage := pager.bytesLeft
	for key := range b.scopes.From(events.ScopeName(query.Name, query.Global), max(query.After, query.Prefix)) {
		if !strings.HasPrefix(key.Key, query.Prefix) || !pager.scan(key.Key) {
			break
		}
		if events.Due(events.Nanos(key.ExpiresAt), b.now) {
			continue
		}
		if jsonsize.Key(&key) > wholePage {
			key.Value = nil
			key.TooLarge = true
		}
		if !pager.take(key.Key, jsonsize.Key(&key)) {
			break
		}
		if position := b.PositionOf(key.Version); position != key.Version {
			key.Position = position
		}
		list.Keys = append(list.Keys, key)
	}
	return list, wholePage - pager.bytesLeft, nil
}

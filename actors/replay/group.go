package replay

import (
	"context"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/events"
)

// Broker is a broker that can be asked how things stand: a running one, through a
// [client.Admin], or a [Moment].
type Broker interface {
	Catalog(context.Context) (*messages.Catalog, error)
	Status(context.Context, messages.StatusQuery) (*messages.Status, error)
	Groups(context.Context, messages.GroupsQuery) (*messages.Groups, error)
	Dialogs(context.Context, messages.DialogsQuery) (*messages.Dialogs, error)
	Peek(context.Context, messages.PeekQuery) (*messages.Peeked, error)
	Records(context.Context, messages.RecordsQuery) (*messages.Records, error)
	Keys(context.Context, messages.KeysQuery) (*messages.Keys, error)
	DeadLetters(context.Context, messages.DeadQuery) (*messages.DeadLetters, error)
	DeadLetter(context.Context, uint64) (*messages.DeadLetter, error)
}

var _, _ Broker = (*client.Admin)(nil), (*Moment)(nil)

// Group is all that a conversation group held at one point. Of its messages and dialogs, it has
// the first [messages.DefaultPage]; Summary counts them all.
type Group struct {
	Point
	Service  string                    `json:"service"`
	Summary  messages.Group            `json:"group"`
	State    messages.JSON             `json:"state"`
	Version  uint64                    `json:"version"`
	Dialogs  []messages.PlacedEndpoint `json:"dialogs"`
	Timers   []Timer                   `json:"timers"`
	Messages []messages.Message        `json:"messages"`
	// Run is set if the group is a durable function's. Of any other, Records has the first page.
	Run         *Run              `json:"run,omitzero"`
	Records     []messages.Record `json:"records,omitempty"`
	MoreRecords bool              `json:"more_records,omitzero"`
}

// Timer is a group's named timer that has yet to fire.
type Timer struct {
	Name string    `json:"name"`
	Due  time.Time `json:"due"`
}

// Group shows one group. It is refused as [messages.NotFound] if that did not exist.
func (m *Moment) Group(ctx context.Context, service, name string) (*Group, error) {
	m = m.focused(frontSubject(service, name))
	summary, err := findGroup(ctx, m, service, name)
	if err != nil {
		return nil, err
	}
	if summary == nil {
		const rule = "service %s had no group %s at position %d; " +
			"a group lasts only while it has state, a dialog or a timer"
		return nil, messages.NotFound.Errorf(rule, messages.Quote(service), messages.Quote(name), m.Position)
	}
	peeked, err := m.Peek(ctx, messages.PeekQuery{Service: service, Group: name})
	if err != nil {
		return nil, err
	}
	timers, err := look(ctx, m, placeSubject(service, name), func(s *state) ([]*events.TimerSet, error) {
		return s.LookAtTimers(service, name)
	})
	if err != nil {
		return nil, err
	}
	held := peeked.Groups[0]
	group := &Group{
		Point:    m.Point,
		Service:  service,
		Summary:  *summary,
		State:    held.State,
		Version:  held.Version,
		Messages: held.Messages,
		Timers:   []Timer{},
	}
	for _, timer := range timers {
		group.Timers = append(group.Timers, Timer{timer.Timer, events.Time(timer.DueAt)})
	}
	group.Dialogs, err = endpointsOf(ctx, m, service, summary)
	if err != nil {
		return nil, err
	}
	return group, m.addRecords(ctx, group)
}

func (m *Moment) addRecords(ctx context.Context, group *Group) (err error) {
	group.Run, err = ReadRun(ctx, m, group.Service, group.Summary.Name, group.State)
	// The broker's own services have none, and cannot be asked.
	if err != nil || group.Run != nil || messages.IsReserved(group.Service) {
		return err
	}
	query := messages.RecordsQuery{Service: group.Service}
	query.Group = group.Summary.Name
	page, err := m.Records(ctx, query)
	if err != nil {
		return err
	}
	group.Records = page.Records
	group.MoreRecords = page.Next != ""
	return nil
}

// findGroup returns one group as a listing shows it, or nil.
func findGroup(ctx context.Context, asked Broker, service, name string) (*messages.Group, error) {
	page, err := asked.Groups(ctx, messages.GroupsQuery{Service: service, Prefix: name, Page: messages.Page{Limit: 1}})
	if err != nil || len(page.Groups) == 0 || page.Groups[0].Name != name {
		return nil, err
	}
	return &page.Groups[0], nil
}

// endpointsOf returns the oldest of a group's endpoints.
func endpointsOf(
	ctx context.Context, asked Broker, service string, group *messages.Group,
) ([]messages.PlacedEndpoint, error) {
	found := []messages.PlacedEndpoint{}
	wanted := min(group.Endpoints, messages.DefaultPage)
	if wanted == 0 {
		return found, nil
	}
	query := messages.DialogsQuery{Service: service, Group: group.Name}
	for page, err := range client.Pages(ctx, asked.Dialogs, query) {
		if err != nil {
			return nil, err
		}
		found = append(found, page.Endpoints...)
		if len(found) >= wanted {
			return found[:wanted], nil
		}
	}
	return found, nil
}

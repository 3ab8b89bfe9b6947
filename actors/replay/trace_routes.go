package replay

import (
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// lead is what a trace has to follow on another broker. That is a whole dialog or, if position is set, only what one
// entry sent on it: the entry at that position of the broker named by from.
type lead struct {
	dialog   crossing
	from     string
	position uint64
}

// source is an entry of another broker.
type source struct {
	broker   string
	position uint64
}

// crossings is the part of a tracer that deals with other brokers.
type crossings struct {
	broker string
	// isAway tells that the trace was asked of another broker, so that this one's ids need its name.
	isAway bool
	// given are the leads to follow here, by dialog, and found those for others, by broker.
	given map[crossing][]lead
	found map[string]map[lead]bool
	// known has the dialogs that join this broker to another, by their numbers here.
	known map[uint64]crossing
	// awaited has the entries whose messages are followed as they arrive, by dialog.
	awaited map[uint64]map[source]bool
	// sources has the cause of each step, if that is another broker's.
	sources []source
}

func (c *crossings) dialogName(number uint64) string {
	switch known, crosses := c.known[number]; {
	case crosses:
		return known.name()
	case c.isAway:
		return events.DialogNameAt(number, c.broker)
	default:
		return events.DialogName(number)
	}
}

func (c *crossings) leadTo(broker string, to lead) {
	if c.found[broker] == nil {
		c.found[broker] = map[lead]bool{}
	}
	c.found[broker][to] = true
}

// takeLeads looks out for the dialogs that they name.
func (t *tracer) takeLeads(leads map[lead]bool) {
	for given := range leads {
		t.given[given.dialog] = append(t.given[given.dialog], given)
	}
	for dialog := range t.given {
		if dialog.origin == t.broker {
			t.meet(dialog, dialog.number)
		} else {
			t.terms.Add(index.Crossing(dialog.origin, dialog.number))
		}
	}
}

// meet follows the leads on a dialog, once its number here is known.
func (t *tracer) meet(dialog crossing, number uint64) {
	t.known[number] = dialog
	t.terms.Add(index.Dialog(number))
	for _, given := range t.given[dialog] {
		if given.position == 0 {
			t.follow(number).crosses = true
			continue
		}
		if t.awaited[number] == nil {
			t.awaited[number] = map[source]bool{}
		}
		t.awaited[number][source{given.from, given.position}] = true
	}
}

// followArrivals takes up the leads that an entry meets.
func (t *tracer) followArrivals(raw RawEntry) {
	if len(t.given) == 0 {
		return
	}
	cause := source{raw.Cause.GetBroker(), raw.Cause.GetPosition()}
	for _, event := range raw.Events {
		remote := event.GetEndpointOpened().GetRemote()
		if remote != nil && remote.BeganThere() && t.given[crossingAt(remote)] != nil {
			t.meet(crossingAt(remote), event.Dialog())
		}
		if queued := event.GetMessageQueued(); queued != nil && t.awaited[event.Dialog()][cause] {
			t.messages[queued.Message.Id] = queued.Endpoint
			t.senders[queued.Message.Id] = raw.Cause.Name
		}
	}
}

// trackCrossing notes where an event of the trace leads on another broker.
func (t *tracer) trackCrossing(raw RawEntry, event *events.Event) {
	if remote := event.GetEndpointOpened().GetRemote(); remote != nil {
		t.cross(event.Dialog(), crossingAt(remote), remote.Broker)
	}
	queued := event.GetRouteQueued()
	if queued == nil {
		return
	}
	dialog := crossingOf(queued, t.broker)
	// A post leaves no side behind, so its item is all that begins it.
	if queued.Item.OneWay && dialog.origin == t.broker && queued.Item.Returned == nil {
		t.follow(dialog.number)
		if dialog.number == t.root {
			t.noteRootStart(raw)
		}
	}
	if t.dialogs[event.Dialog()] != nil {
		t.cross(event.Dialog(), dialog, queued.Route.Broker)
	} else {
		t.known[event.Dialog()] = dialog
		t.leadTo(queued.Route.Broker, lead{dialog, t.broker, raw.Position})
	}
}

func (t *tracer) cross(number uint64, dialog crossing, to string) {
	t.known[number] = dialog
	if followed := t.dialogs[number]; followed != nil {
		followed.crosses = true
		t.leadTo(to, lead{dialog: dialog})
	}
}

package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/routes"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// routeStatuses leaves half of the page to the services, and counts the routes that do not fit.
func (b *Broker) routeStatuses(service string, pager *pager) (statuses []messages.RouteStatus, more int) {
	all := slices.SortedFunc(maps.Values(b.routesByName(service)), func(a, b *messages.RouteStatus) int {
		return cmp.Or(cmp.Compare(min(b.Depth, 1), min(a.Depth, 1)), cmp.Compare(a.Broker, b.Broker),
			cmp.Compare(a.Service, b.Service))
	})
	kept := pager.bytesLeft / 2
	for _, status := range all {
		if pager.bytesLeft <= kept {
			break
		}
		pager.spend(jsonsize.Measure(status))
		statuses = append(statuses, *status)
	}
	return statuses, len(all) - len(statuses)
}

// routesByName adds up the routes, both ways, for each broker and service. The service may be empty, for all.
func (b *Broker) routesByName(service string) map[table.Name]*messages.RouteStatus {
	byName := map[table.Name]*messages.RouteStatus{}
	statusOf := func(broker, service string) *messages.RouteStatus {
		name := table.Name{Owner: broker, Name: service}
		if byName[name] == nil {
			byName[name] = &messages.RouteStatus{Broker: broker, Service: service}
		}
		return byName[name]
	}
	for key, span := range b.routes.Spans() {
		if !matches(service, key.Service) {
			continue
		}
		status := statusOf(key.Broker, key.Service)
		status.Depth += span.Len()
		status.OldestWait = max(status.OldestWait, b.age(span.OldestAt))
		if key.Generation == b.routes.Link(key.Broker).Generation {
			status.Sent += span.Acknowledged
		}
		if span.Len() > 0 {
			status.Problem = cmp.Or(status.Problem, b.routeProblem(key))
		}
	}
	for cursor := range b.routes.Cursors() {
		if matches(service, cursor.Route.Service) {
			statusOf(cursor.Route.Broker, cursor.Route.Service).Received += cursor.Through
		}
	}
	return byName
}

func (b *Broker) routeProblem(key routes.Key) string {
	link := b.routes.Link(key.Broker)
	s := b.courier.senders[key]
	switch {
	case key.Generation != link.Generation:
		return "they are becoming dead letters: " + link.Broken
	case s == nil:
		return ""
	case s.IsSilent:
		return fmt.Sprintf("broker %s does not answer; see that it runs, and that NATS carries and permits %s and %s",
			key.Broker, messages.Subjects(key.Broker).Route(b.config.Name),
			messages.Subjects(b.config.Name).Route(key.Broker))
	case s.Held != "":
		return fmt.Sprintf("at broker %s: %s", key.Broker, s.Held)
	default:
		return ""
	}
}

package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/statuspages"
	"github.com/parley/parley/cmd/parley/internal/statuswords"
	"github.com/parley/parley/messages"
)

// outline is for a page that needs only the time and the services' names. A past status needs the whole state.
func outline(ctx context.Context, asked source, query messages.StatusQuery) (*messages.Status, error) {
	if moment, past := asked.(*replay.Moment); past {
		return moment.Outline(ctx, query)
	}
	return asked.Status(ctx, query)
}

func status(ctx context.Context, asked source, query messages.StatusQuery) (*messages.Status, error) {
	return asked.Status(ctx, query)
}

// wholeStatus has every service, unless the query names one.
func wholeStatus(ctx context.Context, asked source, query messages.StatusQuery) (*messages.Status, error) {
	query.Limit = messages.MaxPage
	return statuspages.Join(ctx, asked.Status, query)
}

// totals counts the endpoints and dead letters of one service or, without one, of all.
func totals(ctx context.Context, asked source, service string) (messages.Totals, error) {
	status, err := asked.Status(ctx, messages.StatusQuery{Service: service, Page: messages.Page{Limit: 1}})
	if err != nil {
		return messages.Totals{}, err
	}
	if service == "" {
		return status.Totals, nil
	}
	own := status.Services[0]
	return messages.Totals{Endpoints: own.Endpoints, DeadLetters: own.DeadLetters}, nil
}

type service struct {
	messages.ServiceStatus
	// Condition is the word that parley status has for it.
	Condition   string `json:"condition"`
	Whereabouts string `json:"whereabouts,omitzero"`
	// Elsewhere tells that this broker has no share of it, and so cannot know how it does.
	Elsewhere bool `json:"elsewhere,omitzero"`
}

func showService(status messages.ServiceStatus, broker string) service {
	status.PauseReason = headline(status.PauseReason)
	return service{
		ServiceStatus: status, Condition: statuswords.Service(&status),
		Whereabouts: statuswords.Whereabouts(&status, broker),
		Elsewhere:   len(status.Brokers) > 0 && !slices.Contains(status.Brokers, broker),
	}
}

type servicesQuery struct {
	Service   string `json:"service"`
	Prefix    string `json:"prefix"`
	After     string `json:"after"`
	Resources bool   `json:"resources"`
}

// overview has figures of all services, and a page of them.
type overview struct {
	// Status has no services.
	Status   *messages.Status `json:"status"`
	Services list[service]    `json:"services"`
	Parked   int              `json:"parked"`
	// Largest hold most of the state, and Smaller counts the others that hold any.
	Largest []messages.ServiceStatus `json:"largest"`
	Smaller int                      `json:"smaller"`
	// Conditions has the word for each source, sink and route, by its problem.
	Conditions map[string]string `json:"conditions"`
}

func services(ctx context.Context, asked source, query servicesQuery) (*overview, error) {
	const largestShown = 10
	status, err := wholeStatus(ctx, asked, messages.StatusQuery{Service: query.Service, Resources: query.Resources})
	if err != nil {
		return nil, err
	}
	all := status.Services
	status.Services = nil
	found := &overview{Status: status, Conditions: relayConditions(status)}
	for _, each := range all {
		found.Parked += each.Parked
		switch page := &found.Services; {
		case each.Name < query.After || !strings.HasPrefix(each.Name, query.Prefix):
		case len(page.Items) < messages.DefaultPage:
			page.Items = append(page.Items, showService(each, status.Broker))
		default:
			page.Next = cmp.Or(page.Next, each.Name)
			page.More++
		}
	}
	all = slices.DeleteFunc(all, func(each messages.ServiceStatus) bool { return each.State.Sum() == 0 })
	slices.SortStableFunc(all, func(a, b messages.ServiceStatus) int {
		return cmp.Compare(b.State.Sum(), a.State.Sum())
	})
	found.Largest = all[:min(len(all), largestShown)]
	found.Smaller = len(all) - len(found.Largest)
	return found, nil
}

func relayConditions(status *messages.Status) map[string]string {
	conditions := map[string]string{}
	for _, source := range status.Sources {
		conditions[source.Problem] = statuswords.Relay(source.Problem)
	}
	for _, sink := range status.Sinks {
		conditions[sink.Problem] = statuswords.Relay(sink.Problem)
	}
	for _, route := range status.Routes {
		conditions[route.Problem] = statuswords.Route(route.Problem)
	}
	return conditions
}

// declaredServices returns the catalog, and how each of its services stands.
func declaredServices(ctx context.Context, asked source) (*messages.Catalog, map[string]service, error) {
	catalog, err := asked.Catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	status, err := wholeStatus(ctx, asked, messages.StatusQuery{})
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]service{}
	for _, each := range status.Services {
		byName[each.Name] = showService(each, status.Broker)
	}
	return catalog, byName, nil
}

type limitedService struct {
	Service service  `json:"service"`
	Limits  []string `json:"limits"`
}

func limits(ctx context.Context, asked source, _ struct{}) (found []limitedService, _ error) {
	catalog, byName, err := declaredServices(ctx, asked)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.Services)) {
		row := limitedService{Service: byName[name]}
		for _, limit := range catalog.Services[name].Limits {
			row.Limits = append(row.Limits, limit.String())
		}
		if row.Limits != nil {
			found = append(found, row)
		}
	}
	return found, nil
}

type topic struct {
	Name        string    `json:"name"`
	Subscribers []service `json:"subscribers"`
}

func topics(ctx context.Context, asked source, _ struct{}) (found []topic, _ error) {
	catalog, byName, err := declaredServices(ctx, asked)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.Topics)) {
		row := topic{Name: name}
		for _, to := range catalog.Topics[name].To {
			// It may have been dropped since the catalog was read.
			if subscriber, declared := byName[to]; declared {
				row.Subscribers = append(row.Subscribers, subscriber)
			}
		}
		found = append(found, row)
	}
	return found, nil
}

type schedule struct {
	messages.ScheduleStatus
	ToTopic bool `json:"to_topic,omitzero"`
}

func schedules(ctx context.Context, asked source, query paging) (list[schedule], error) {
	catalog, err := asked.Catalog(ctx)
	if err != nil {
		return list[schedule]{}, err
	}
	ask := func(ctx context.Context, page messages.Page) (*messages.Schedules, error) {
		return asked.Schedules(ctx, messages.SchedulesQuery{Page: page})
	}
	items := func(page *messages.Schedules) []messages.ScheduleStatus { return page.Schedules }
	found, err := listerOf(ask, items).page(ctx, query)
	return showEach(found, func(status messages.ScheduleStatus) schedule {
		_, toTopic := catalog.Topics[status.To]
		return schedule{status, toTopic}
	}), err
}

package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// serviceStatus is that of a service which lives on other brokers than the one entered.
type serviceStatus struct {
	Brokers []brokerStatus `json:"brokers"`
	// Entered has what waits for the service there, and what could not be delivered. It is left out if the
	// broker entered is one of the service's.
	Entered *brokerStatus `json:"entered,omitzero"`
}

// brokerStatus is one broker's part of a service.
type brokerStatus struct {
	Broker  string           `json:"broker"`
	Status  *messages.Status `json:"status,omitzero"`
	Problem string           `json:"problem,omitzero"`
}

// serviceBrokers returns those of a service, or nil if it lives only on the broker entered.
func serviceBrokers(ctx context.Context, g *cli.Globals, service string) ([]string, error) {
	if service == "" {
		return nil, nil
	}
	brokers, err := cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) ([]string, error) {
		return client.NewAdmin(conn, g.ClientOptions()...).Brokers(ctx, service, "")
	})
	if slices.Equal(brokers, []string{g.Broker}) {
		return nil, nil
	}
	return brokers, err
}

// showAcross shows a service with a row for each of its brokers, and the routes to it from those and from the
// one entered. It fails if one is missing.
func showAcross(ctx context.Context, g *cli.Globals, brokers []string, query messages.StatusQuery) error {
	asked := brokers
	if !slices.Contains(brokers, g.Broker) {
		asked = slices.Concat(brokers, []string{g.Broker})
	}
	answers := cli.AskEach(g, asked, func(at *cli.Globals) (*messages.Status, error) {
		return cli.AskAdmin(ctx, at, (*client.Admin).Status, query)
	})
	var whole serviceStatus
	var rows []messages.ServiceStatus
	var advice []string
	for i, answer := range answers {
		part := brokerStatus{Broker: answer.Broker, Status: answer.Reply}
		if answer.Err != nil {
			part.Status = nil
			part.Problem = answer.Err.Error()
		} else {
			advice = append(advice, adviseOnPart(ctx, g.At(part.Broker), part.Status)...)
		}
		if i == len(brokers) {
			whole.Entered = &part
			continue
		}
		whole.Brokers = append(whole.Brokers, part)
		rows = append(rows, part.rows()...)
	}
	lines := []string{fmt.Sprintf("Service %s, on %s", query.Service, display.Counted(len(brokers), "broker"))}
	if len(rows) > 0 {
		lines = slices.Concat(lines, []string{""}, describeServices("BROKER", "", rows))
	}
	return errors.Join(cli.Show(g, whole, slices.Concat(lines, describeRoutesAcross(answers), advice)...),
		cli.MissingParts(answers))
}

// rows are named after the broker.
func (b brokerStatus) rows() (rows []messages.ServiceStatus) {
	if b.Status == nil {
		return nil
	}
	for _, service := range b.Status.Services {
		service.Name = b.Broker
		rows = append(rows, service)
	}
	return rows
}

// describeRoutesAcross leaves out the routes in which nothing waits, since many brokers have very many.
func describeRoutesAcross(answers []cli.BrokerAnswer[*messages.Status]) []string {
	rows := [][]string{append([]string{"ROUTE FROM", "TO"}, routeColumns...)}
	for _, answer := range answers {
		if answer.Err != nil {
			continue
		}
		for _, route := range answer.Reply.Routes {
			if route.Depth > 0 {
				rows = append(rows, append([]string{answer.Broker, route.Broker}, routeCells(&route)...))
			}
		}
	}
	if len(rows) == 1 {
		return nil
	}
	return append([]string{""}, display.Table(rows)...)
}

// adviseOnPart names the broker in each finding.
func adviseOnPart(ctx context.Context, g *cli.Globals, status *messages.Status) (lines []string) {
	for i := range status.Services {
		lines = append(lines, adviseOnService(g, &status.Services[i])...)
	}
	if hasLimitedGroups(status) && !g.JSON {
		lines = append(lines, adviseOnLimits(ctx, g, status)...)
	}
	for i := 1; i < len(lines); i++ {
		// A finding comes after an empty line, and before its steps.
		if lines[i-1] == "" {
			lines[i] = "At broker " + g.Broker + ", " + lines[i]
		}
	}
	return append(lines, adviseOnRoutes(g, "Route from "+g.Broker, status)...)
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// describeRoutes gives a table of them, if there are any.
func describeRoutes(status *messages.Status) []string {
	if len(status.Routes) == 0 {
		return nil
	}
	header := []string{"ROUTE", "SERVICE", "DEPTH", "OLDEST", "SENT", "RECEIVED", "STATE"}
	lines := tableOf(status.Routes, header, func(route *messages.RouteStatus) []string {
		state := "active"
		if route.Problem != "" {
			state = "waiting"
		}
		return []string{
			route.Broker, route.Service, strconv.Itoa(route.Depth), waited(route.Depth, route.OldestWait),
			strconv.FormatUint(route.Sent, 10), strconv.FormatUint(route.Received, 10), state,
		}
	})
	if status.MoreRoutes > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; name a service to see its own", status.MoreRoutes))
	}
	return append([]string{""}, lines...)
}

// adviseOnRoutes tells each problem once, though it may hold up the routes of many services.
func adviseOnRoutes(g *globals, status *messages.Status) (lines []string) {
	told := map[[2]string]bool{}
	for _, route := range status.Routes {
		problem := [2]string{route.Broker, route.Problem}
		if route.Problem == "" || told[problem] {
			continue
		}
		told[problem] = true
		lines = append(lines, "", fmt.Sprintf("Route to %s: %s. It goes on by itself.", route.Broker, route.Problem),
			step("See that broker", g.at(route.Broker).suggest("status", "")))
	}
	return lines
}

// whereabouts tells that a row of a broker's status is not all of its service.
func whereabouts(service *messages.ServiceStatus, broker string) string {
	switch brokers := service.Brokers; {
	case broker == "" || len(brokers) == 0 || slices.Equal(brokers, []string{broker}):
		return ""
	case len(brokers) == 1:
		return "; lives on " + brokers[0]
	default:
		return "; spread over " + counted(len(brokers), "broker")
	}
}

// brokerStatus is one broker's part of a service.
type brokerStatus struct {
	Broker  string           `json:"broker"`
	Status  *messages.Status `json:"status,omitzero"`
	Problem string           `json:"problem,omitzero"`
	err     error
}

// serviceBrokers returns those of a service, or nil if it lives only on the broker entered.
func serviceBrokers(ctx context.Context, g *globals, service string) ([]string, error) {
	if service == "" {
		return nil, nil
	}
	brokers, err := ask(ctx, g, func(ctx context.Context, conn *nats.Conn) ([]string, error) {
		return client.NewAdmin(conn, g.clientOptions()...).Brokers(ctx, service, "")
	})
	if slices.Equal(brokers, []string{g.Broker}) {
		return nil, nil
	}
	return brokers, err
}

// showAcross shows a service that lives on other brokers, with a row for each. It fails if one is missing.
func showAcross(ctx context.Context, g *globals, brokers []string, query messages.StatusQuery) error {
	parts := make([]brokerStatus, len(brokers))
	var asking sync.WaitGroup
	for i, broker := range brokers {
		asking.Go(func() {
			part := &parts[i]
			part.Broker = broker
			part.Status, part.err = askAdmin(ctx, g.at(broker), (*client.Admin).Status, query)
			if part.err != nil {
				part.Problem = part.err.Error()
			}
		})
	}
	asking.Wait()
	var rows []messages.ServiceStatus
	var advice []string
	var failure error
	for _, part := range parts {
		if part.err != nil {
			failure = fmt.Errorf("the part of broker %s is missing: %w", part.Broker, part.err)
			continue
		}
		for _, service := range part.Status.Services {
			if found := adviseOnService(g.at(part.Broker), &service); len(found) > 0 {
				found[1] = "At broker " + part.Broker + ", " + found[1]
				advice = append(advice, found...)
			}
			service.Name = part.Broker
			rows = append(rows, service)
		}
		advice = append(advice, adviseOnRoutes(g, part.Status)...)
	}
	heading := []string{fmt.Sprintf("Service %s, on %s", query.Service, counted(len(brokers), "broker")), ""}
	answer := struct {
		Brokers []brokerStatus `json:"brokers"`
	}{parts}
	if err := show(g, answer, slices.Concat(heading, describeServices("BROKER", "", rows), advice)...); err != nil {
		return err
	}
	return failure
}

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type statusCommand struct {
	Service string `arg:"" optional:"" help:"Show only this service."`
}

func (*statusCommand) Help() string {
	return `DEPTH counts unconsumed messages, and OLDEST is the age of the first. READY, LOCKED, RETRYING and PARKED count groups, READERS waiting receives, and DEAD dead letters.

Example:

  parley status
  parley status orders --json`
}

func (c *statusCommand) Run(ctx context.Context, g *globals) error {
	query := messages.StatusQuery{Service: c.Service, Page: messages.Page{Limit: messages.MaxPage}}
	fetch := func(ctx context.Context, query messages.StatusQuery) (*messages.Status, error) {
		return askAdmin(ctx, g, (*client.Admin).Status, query)
	}
	status := &messages.Status{}
	for page, err := range client.Pages(ctx, fetch, query) {
		if err != nil {
			return err
		}
		page.Services = append(status.Services, page.Services...)
		status = page
	}
	return show(g, status, describeStatus(status)...)
}

func describeStatus(status *messages.Status) []string {
	lines := []string{
		fmt.Sprintf("Broker %s, epoch %d, position %d", status.Broker, status.Epoch, status.Position),
		fmt.Sprintf("%s, %s, %s, %s, %s, %s", counted(status.Messages, "message"), counted(status.Groups, "group"),
			counted(status.Endpoints, "endpoint"), counted(status.Transactions, "open transaction"),
			counted(status.DeadLetters, "dead letter"), counted(status.Keys, "key")),
		"",
	}
	if len(status.Services) == 0 {
		return append(lines, "No services yet. Try:  echo 'services: {orders: {}}' | parley apply -")
	}
	rows := [][]string{{"SERVICE", "DEPTH", "OLDEST", "READERS", "READY", "LOCKED", "RETRYING", "PARKED", "DEAD", "STATE"}}
	for _, service := range status.Services {
		oldest := "-"
		if service.Depth > 0 {
			oldest = time.Duration(service.OldestWait).Round(time.Second).String()
		}
		row := []string{service.Name, strconv.Itoa(service.Depth), oldest}
		for _, count := range []int{service.Readers, service.Ready, service.Locked, service.Retrying, service.Parked, service.DeadLetters} {
			row = append(row, strconv.Itoa(count))
		}
		rows = append(rows, append(row, queueState(&service)))
	}
	return append(lines, table(rows)...)
}

func queueState(service *messages.ServiceStatus) string {
	switch {
	case service.Dropped:
		return "dropped"
	case service.Paused && service.PauseReason != "":
		return "paused: " + service.PauseReason
	case service.Paused:
		return "paused"
	default:
		return "active"
	}
}

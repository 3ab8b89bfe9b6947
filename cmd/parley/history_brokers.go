package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// turnTo changes the broker whose history a command reads to the one that holds a service or its group, and
// the group to its name there. Either may be empty. Positions belong to one journal, so it never reads several.
func (f storeFlag) turnTo(ctx context.Context, g *globals, service string, group *string) error {
	if f.Data != "" || service == "" {
		return nil
	}
	brokers, err := ask(ctx, g, func(ctx context.Context, conn *nats.Conn) ([]string, error) {
		return client.NewAdmin(conn, g.clientOptions()...).Brokers(ctx, service, *group)
	})
	if err != nil {
		return adviseData(g, err)
	}
	*group, _ = client.SplitName(*group)
	entered := g.Broker
	if !slices.Contains(brokers, entered) {
		g.Broker = brokers[0]
	}
	switch {
	case g.JSON:
	case len(brokers) > 1:
		note("This is the history of broker %s. The service is on %s; --broker picks one.",
			g.Broker, strings.Join(brokers, ", "))
	case g.Broker != entered:
		note("This is the history of broker %s.", g.Broker)
	}
	return nil
}

// otherHistories are those of the running brokers to which a trace leads.
type otherHistories struct {
	g      *globals
	conn   *nats.Conn
	opened map[string]*replay.History
}

func (o *otherHistories) open(ctx context.Context, broker string) (_ *replay.History, err error) {
	if history := o.opened[broker]; history != nil {
		return history, nil
	}
	if o.conn == nil {
		o.conn, err = o.g.connect()
		if err != nil {
			return nil, err
		}
		o.opened = map[string]*replay.History{}
	}
	admin := client.NewAdmin(o.conn, o.g.at(broker).clientOptions()...)
	asking, cancel := context.WithTimeout(ctx, time.Duration(o.g.Timeout))
	defer cancel()
	if _, err := admin.Extent(asking, messages.StoreQuery{}); err != nil {
		return nil, fmt.Errorf("ask for its history: %w", err)
	}
	o.opened[broker] = replay.New(store.Connect(admin, broker).Reader, broker)
	return o.opened[broker], nil
}

func (o *otherHistories) close() {
	for _, history := range o.opened {
		history.Close()
	}
	if o.conn != nil {
		o.conn.Close()
	}
}

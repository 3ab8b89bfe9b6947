package history

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// otherHistories are those of the running brokers to which a trace leads.
type otherHistories struct {
	g      *cli.Globals
	conn   *nats.Conn
	opened map[string]*replay.History
}

func (o *otherHistories) open(ctx context.Context, broker string) (_ *replay.History, err error) {
	if history := o.opened[broker]; history != nil {
		return history, nil
	}
	if o.conn == nil {
		o.conn, err = o.g.Connect()
		if err != nil {
			return nil, err
		}
		o.opened = map[string]*replay.History{}
	}
	admin := client.NewAdmin(o.conn, o.g.At(broker).ClientOptions()...)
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

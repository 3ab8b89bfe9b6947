package stored

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages/client"
)

// TurnTo changes the broker whose history a command reads to the one that holds a service or its group, and
// the group to its name there. Either may be empty. Positions belong to one journal, so it never reads several.
func (f Flag) TurnTo(ctx context.Context, g *cli.Globals, service string, group *string) error {
	if f.Data != "" || service == "" {
		return nil
	}
	brokers, err := cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) ([]string, error) {
		return client.NewAdmin(conn, g.ClientOptions()...).Brokers(ctx, service, *group)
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
		g.Note("This is the history of broker %s. The service is on %s; --broker picks one.",
			g.Broker, strings.Join(brokers, ", "))
	case g.Broker != entered:
		g.Note("This is the history of broker %s.", g.Broker)
	}
	return nil
}

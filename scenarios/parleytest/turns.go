package parleytest

import (
	"context"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// Turns returns all that a service has had, as parley export gives them.
func (b *Broker) Turns(service string) []worker.PastTurn {
	b.t.Helper()
	return must(b, func(ctx context.Context) (turns []worker.PastTurn, _ error) {
		history := replay.New(b.running.Journal(), messages.DefaultBroker)
		for turn, err := range history.Export(ctx, replay.ExportQuery{Service: service}) {
			if err != nil {
				return nil, err
			}
			turns = append(turns, turn)
		}
		return turns, nil
	})
}

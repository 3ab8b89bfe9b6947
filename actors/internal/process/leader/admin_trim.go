package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/messages"
)

// trim is the admin verb.
func (a *admin) trim(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	var request messages.Trim
	if refusal := messages.DecodeRequest(data, &request); refusal != nil {
		return nil, refusal
	}
	l, err := a.config.Current.Require()
	if err != nil {
		return nil, messages.Busy.Errorf("%v", err)
	}
	if !a.trimming.TryLock() {
		return nil, messages.Conflict.Errorf("another trim is under way; trim again when it has ended")
	}
	defer a.trimming.Unlock()
	// It takes longer than other verbs may.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), messages.MaxTrimTime)
	defer cancel()
	ctx, release := l.keeper.Attend(ctx)
	defer release()

	trimmed, err := a.trimNow(ctx, l, request.DryRun)
	switch {
	case errors.Is(err, keeper.ErrNoRoom):
		return nil, messages.Full.Errorf("%v, which a trim needs; free some space", keeper.ErrNoRoom)
	case err != nil:
		return nil, messages.Internal.Errorf("the trim did not finish, so deleted data may remain; trim again: %v", err)
	}
	reply, _ := messages.Encode(trimmed) // Texts and numbers always encode.
	return reply, nil
}

func (a *admin) trimNow(ctx context.Context, l *Leader, dryRun bool) (*messages.Trimmed, error) {
	if !dryRun {
		if err := l.gateway.EraseSpool(ctx); err != nil {
			return nil, err
		}
	}
	swept, err := l.sweep(ctx)
	if err != nil {
		return nil, err
	}
	trimmed := &messages.Trimmed{Position: swept.Position}
	trimmed.Bytes, err = l.keeper.HistorySize(ctx)
	if err != nil {
		return nil, err
	}
	erasure := peers.Erasure{ID: rand.Text(), DryRun: dryRun}
	if !dryRun {
		start, err := l.keeper.GiveUpHistory(ctx)
		if err != nil {
			return nil, err
		}
		trimmed.Position = uint64(start.Position)
		a.config.Logger.Info("all history was given up on request", "position", trimmed.Position)
	}
	trimmed.Unreached = slices.Concat(
		a.erase(ctx, erasure, swept.Nodes),
		a.outsidePlaces(l.engine.Catalog().Declared()),
		livePlaces(swept.Totals))
	return trimmed, ctx.Err()
}

func (a *admin) erase(ctx context.Context, request peers.Erasure, nodes []messages.Node) []messages.Unreached {
	if a.nodes == nil {
		return a.config.Eraser.Erase(ctx, request, "", nil)
	}
	return a.nodes.EraseEverywhere(ctx, request, nodes)
}

// sweep waits until what has expired, and what a large job deletes, has left the state. Unlike
// Settle, it lets requests by meanwhile.
func (l *Leader) sweep(ctx context.Context) (*messages.Status, error) {
	for {
		swept := make(chan *messages.Status, 1)
		err := l.engine.Do(ctx, func(core *broker.Broker) {
			if due := core.Due(); due.IsZero() || due.After(core.Now()) {
				status, _ := core.Status(messages.StatusQuery{Page: messages.Page{Limit: 1}}) // That is a good query.
				swept <- status
			}
		})
		if err != nil {
			return nil, err
		}
		if len(swept) > 0 {
			return <-swept, nil
		}
	}
}

// outsidePlaces names the servers and streams that hold the broker's data, and whose files are not its own.
func (a *admin) outsidePlaces(catalog *messages.Catalog) (places []messages.Unreached) {
	if a.config.Journal.IsOutside() {
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedJournal,
			Reason: "the outside journal's servers keep what is trimmed in a block or Raft log " +
				"until all of that is dropped",
		})
	}
	streams := map[string]bool{}
	for _, source := range catalog.Sources {
		streams[source.Stream] = true
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedStream, Name: stream,
			Reason: "stream " + stream + ", which a source reads, is yours to purge",
		})
	}
	for _, sink := range catalog.Sinks {
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedSink, Name: sink,
			Reason: "the streams that sink " + sink + " fills are yours to purge",
		})
	}
	return places
}

// livePlaces names the state that holds what its users may take for deleted.
func livePlaces(totals messages.Totals) (places []messages.Unreached) {
	if totals.RememberedIDs > 0 {
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedIDs, Count: totals.RememberedIDs,
			Reason: fmt.Sprintf("remembered ids (%d) keep their replies, with any names and values in them, "+
				"for %s or their service's id_window; trim again after that",
				totals.RememberedIDs, messages.Duration(messages.IDWindow)),
		})
	}
	if totals.DeadLetters > 0 {
		places = append(places, messages.Unreached{
			Kind: messages.UnreachedDeadLetters, Count: totals.DeadLetters,
			Reason: fmt.Sprintf("dead letters (%d) keep their bodies until they are deleted", totals.DeadLetters),
		})
	}
	return places
}

package actors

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
func (b *Broker) trim(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	var request messages.Trim
	if refusal := messages.DecodeRequest(data, &request); refusal != nil {
		return nil, refusal
	}
	t, err := b.leading()
	if err != nil {
		return nil, messages.Busy.Errorf("%v", err)
	}
	// Nodes carry out one erasure at a time.
	if !b.trims.underWay.TryLock() {
		return nil, messages.Conflict.Errorf("another trim is under way; trim again when it has ended")
	}
	defer b.trims.underWay.Unlock()
	// It takes longer than other verbs may.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), messages.MaxTrimTime)
	defer cancel()
	ctx, release := t.keeper.Attend(ctx)
	defer release()

	trimmed, err := b.trimNow(ctx, t, request.DryRun)
	switch {
	case errors.Is(err, keeper.ErrNoRoom):
		return nil, messages.Full.Errorf("%v, which a trim needs; free some space", keeper.ErrNoRoom)
	case err != nil:
		return nil, messages.Internal.Errorf("the trim did not finish, so deleted data may remain; trim again: %v", err)
	}
	reply, _ := messages.Encode(trimmed) // Texts and numbers always encode.
	return reply, nil
}

func (b *Broker) trimNow(ctx context.Context, t *term, dryRun bool) (*messages.Trimmed, error) {
	if !dryRun {
		if err := t.gateway.EraseSpool(ctx); err != nil {
			return nil, err
		}
	}
	swept, err := t.sweep(ctx)
	if err != nil {
		return nil, err
	}
	trimmed := &messages.Trimmed{Position: swept.Position}
	trimmed.Bytes, err = t.keeper.HistorySize(ctx)
	if err != nil {
		return nil, err
	}
	erasure := peers.Erasure{ID: rand.Text(), DryRun: dryRun}
	if !dryRun {
		start, err := t.keeper.GiveUpHistory(ctx)
		if err != nil {
			return nil, err
		}
		trimmed.Position = uint64(start.Position)
		b.config.Logger.Info("all history was given up on request", "position", trimmed.Position)
	}
	trimmed.Unreached = slices.Concat(
		b.eraseEverywhere(ctx, erasure, swept.Nodes),
		b.outsidePlaces(t.engine.Catalog().Declared()),
		livePlaces(swept.Totals))
	return trimmed, ctx.Err()
}

// sweep waits until what has expired, and what a large job deletes, has left the state. Unlike
// Settle, it lets requests by meanwhile.
func (t *term) sweep(ctx context.Context) (*messages.Status, error) {
	for {
		swept := make(chan *messages.Status, 1)
		err := t.engine.Do(ctx, func(core *broker.Broker) {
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
func (b *Broker) outsidePlaces(catalog *messages.Catalog) (places []messages.Unreached) {
	if b.config.Journal != nil {
		places = append(places, messages.Unreached{
			Kind:   messages.UnreachedJournal,
			Reason: "the outside journal's servers keep what is trimmed in a block or Raft log until all of that is dropped",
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
			Reason: fmt.Sprintf("remembered ids (%d) keep their replies, with any names and values in them, for %s or "+
				"their service's id_window; trim again after that", totals.RememberedIDs, messages.Duration(messages.IDWindow)),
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

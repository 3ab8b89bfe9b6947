package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/parley/parley/messages"
)

// ErrNotRecorded means that a rerun asked for something that the recorded turn did not.
var ErrNotRecorded = errors.New("it is not in the recording")

// Recording is all that a turn was given. It can be kept as JSON. One from [Tx.Recording] holds
// secret values as they are.
type Recording struct {
	Service string    `json:"service"`
	Time    time.Time `json:"time"`
	// Delivery lists the endpoints if the turn asked for them.
	Delivery messages.Delivery `json:"delivery"`
	Reads    []Read            `json:"reads,omitzero"`
}

// Read is a key of shared state as a turn found it. An absent key has no Value. One that had it
// from a turn whose commit was still on its way has only that.
type Read struct {
	Key       string        `json:"key"`
	Global    bool          `json:"global,omitzero"`
	Value     messages.JSON `json:"value,omitzero"`
	Version   uint64        `json:"version"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`
	// Masked tells that an export has left a secret value out. A turn that reads it needs one put in.
	Masked bool `json:"masked,omitzero"`
}

// Recording returns what the turn has been given so far.
func (tx *Tx) Recording() Recording {
	delivery := tx.Delivery
	if delivery.Endpoints == nil && tx.usedEndpoints {
		delivery.Endpoints = tx.brought
		delivery.MoreEndpoints = tx.brought != nil
	}
	return Recording{Service: tx.env.service, Time: tx.time, Delivery: delivery, Reads: slices.Clone(tx.reads)}
}

// Rerun runs a handler on a recorded turn, with no broker, and returns the operations that it would
// commit, or its error. The functions given to [Tx.Finally] are told that nothing was committed.
func Rerun(ctx context.Context, handler Handler, recording Recording) ([]messages.Op, error) {
	if len(recording.Delivery.Messages) == 0 {
		return nil, errors.New("the recording has no message")
	}
	keys := make(recorded, len(recording.Reads))
	for _, read := range recording.Reads {
		keys[keyID{read.Key, read.Global}] = read
	}
	replayed := &environment{service: recording.Service, outside: keys, logger: slog.Default()}
	for runsAgain := 0; ; runsAgain++ {
		tx := &Tx{Delivery: recording.Delivery, env: replayed, time: recording.Time}
		err := tx.run(ctx, handler)
		notCommitted := errors.Join(err, errors.New("a rerun commits nothing"))
		err = errors.Join(err, tx.runFinalizers(messages.Reply{}, notCommitted))
		switch {
		case err == nil:
			return tx.List()
		case !errors.Is(err, ErrRunAgain) || runsAgain == maxRunsAgain || ctx.Err() != nil:
			return nil, err
		}
	}
}

type recorded map[keyID]Read

func (r recorded) read(_ context.Context, key keyID, _ bool) (reading, error) {
	read, found := r[key]
	switch {
	case !found:
		return reading{}, fmt.Errorf(`%w; add it to the turn's "reads"`, ErrNotRecorded)
	case read.Masked && read.Value == nil:
		return reading{}, fmt.Errorf(`%w, as it is secret; give it a "value" in the turn's "reads"`, ErrNotRecorded)
	}
	stored := messages.StateResult{
		Value:     read.Value,
		Version:   read.Version,
		ExpiresAt: messages.OptionalTime(read.ExpiresAt),
	}
	return reading{StateResult: stored}, nil
}

func (recorded) endpoints(context.Context, *messages.Delivery) (messages.Delivery, error) {
	return messages.Delivery{}, ErrNotRecorded
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
)

// when is a moment in history, as a flag or an argument.
type when struct{ replay.At }

// Decode takes a value such as -10m, which the parser would read as a flag.
func (w *when) Decode(parsing *kong.DecodeContext) (err error) {
	text := parsing.Scan.Pop()
	if text.IsEOL() || text.String() == "" {
		return errors.New("needs a position, a time, or a time ago such as -10m")
	}
	w.At, err = replay.ParseAt(text.String(), time.Now())
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		return usage(refusal)
	}
	return err
}

type atFlag struct {
	At when `placeholder:"WHEN" help:"As it was at a position, a time, or a time ago such as -10m."`
}

// withHistory runs a job on the store's history. A reading that takes long shows its progress until
// the job calls erase, which it must do before it prints.
func (f storeFlag) withHistory(ctx context.Context, g *globals, job func(ctx context.Context, history *replay.History, erase func()) error) error {
	return f.withStore(ctx, g, func(s *store.Store) error {
		const patience = 500 * time.Millisecond
		progress, eraseLine := showProgress("Reading history")
		quietSince, shown := time.Now(), false
		erase := func() {
			if shown {
				eraseLine()
			}
			quietSince, shown = time.Now(), false
		}
		defer erase()
		history := replay.New(s.Reader, s.Broker)
		defer history.Close()
		return job(replay.WithProgress(ctx, func(done, total uint64) {
			if progress != nil && time.Since(quietSince) > patience {
				progress(done, total)
				shown = true
			}
		}), history, erase)
	})
}

// askHistory is withHistory for a job with one answer.
func askHistory[Answer any](ctx context.Context, g *globals, from storeFlag, question func(context.Context, *replay.History) (Answer, error)) (answer Answer, err error) {
	err = from.withHistory(ctx, g, func(ctx context.Context, history *replay.History, _ func()) (err error) {
		answer, err = question(ctx, history)
		return err
	})
	return answer, err
}

// askMoment is askHistory for a question about one moment.
func askMoment[Answer any](ctx context.Context, g *globals, from storeFlag, at when, question func(context.Context, *replay.Moment) (Answer, error)) (Answer, error) {
	return askHistory(ctx, g, from, func(ctx context.Context, history *replay.History) (Answer, error) {
		moment, err := history.At(ctx, at.At)
		if err != nil {
			return *new(Answer), err
		}
		return question(ctx, moment)
	})
}

// suggestReading spells a command that reads the same store.
func (f storeFlag) suggestReading(g *globals, command, argument string) string {
	if f.Data == "" {
		return g.suggest(command, argument)
	}
	return g.suggest(command, argument, option("--data", string(f.Data)))
}

// instant spells a time to the millisecond, in a fixed width.
func instant(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }

func describePoint(point replay.Point) string {
	if point.Time.IsZero() {
		return fmt.Sprint("position ", point.Position)
	}
	return fmt.Sprintf("position %d, %s", point.Position, instant(point.Time))
}

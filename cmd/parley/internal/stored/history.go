package stored

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
)

// When is a moment in history, as a flag or an argument.
type When struct{ replay.At }

// Decode takes a value such as -10m, which the parser would read as a flag.
func (w *When) Decode(parsing *kong.DecodeContext) (err error) {
	text := parsing.Scan.Pop()
	if text.IsEOL() || text.String() == "" {
		return errors.New("needs a position, a time, or a time ago such as -10m")
	}
	w.At, err = replay.ParseAt(text.String(), time.Now())
	if refusal, ok := errors.AsType[*messages.Error](err); ok {
		return cli.Usage(refusal)
	}
	return err
}

// AtFlag picks the moment that a command shows. Without it, that is the present.
type AtFlag struct {
	At When `placeholder:"WHEN" help:"As it was at a position, a time, or a time ago such as -10m."`
}

// WithHistory runs a job on the store's history. A reading that takes long shows its progress until
// the job calls erase, which it must do before it prints.
func (f Flag) WithHistory(
	ctx context.Context, g *cli.Globals, job func(ctx context.Context, history *replay.History, erase func()) error,
) error {
	return f.WithStore(ctx, g, func(s *store.Store) error {
		const patience = 500 * time.Millisecond
		progress, eraseLine := g.ShowProgress("Reading history")
		quietSince := time.Now()
		shown := false
		erase := func() {
			if shown {
				eraseLine()
			}
			quietSince = time.Now()
			shown = false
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

// AskHistory is WithHistory for a job with one answer.
func AskHistory[Answer any](
	ctx context.Context, g *cli.Globals, from Flag, question func(context.Context, *replay.History) (Answer, error),
) (answer Answer, err error) {
	err = from.WithHistory(ctx, g, func(ctx context.Context, history *replay.History, _ func()) (err error) {
		answer, err = question(ctx, history)
		return err
	})
	return answer, err
}

// AskMoment is AskHistory for a question about one moment.
func AskMoment[Answer any](
	ctx context.Context, g *cli.Globals, from Flag, at When,
	question func(context.Context, *replay.Moment) (Answer, error),
) (Answer, error) {
	return AskHistory(ctx, g, from, func(ctx context.Context, history *replay.History) (Answer, error) {
		moment, err := history.At(ctx, at.At)
		if err != nil {
			return *new(Answer), err
		}
		return question(ctx, moment)
	})
}

// SuggestReading spells a command that reads the same store.
func (f Flag) SuggestReading(g *cli.Globals, command, argument string) string {
	if f.Data == "" {
		return g.Suggest(command, argument)
	}
	return g.Suggest(command, argument, shell.Flag("--data", string(f.Data)))
}

// DescribePoint spells a position, with its time if that is known.
func DescribePoint(point replay.Point) string {
	if point.Time.IsZero() {
		return fmt.Sprint("position ", point.Position)
	}
	return fmt.Sprintf("position %d, %s", point.Position, display.Instant(point.Time))
}

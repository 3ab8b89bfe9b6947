// Package replay answers questions about a broker's past: what happened ([History.Log]), what one
// dialog caused ([History.Trace]), how things stood ([History.At]) and why a group waits ([Why]).
//
// It runs in the caller's process and only reads, so a live broker has just to serve bytes. State
// is rebuilt by the broker's own code. Answers are plain structs for a terminal or a page to
// render; their texts hold users' text unescaped. The values of secret keys are left out, and so
// are the values that a key had before it became secret. [History.Scan] alone is unmasked: apply
// [History.Mask] before showing what it gives.
package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// History is a broker's journal and snapshots. It is safe for concurrent use, and gets quicker as
// it is used, so keep one for as long as the store is open, and then close it.
type History struct {
	reader *persistence.Reader
	// picker reads the same journal, and is quicker for single stretches and parts.
	picker *persistence.Reader
	core   broker.Config
	room   Room

	// indexing guards scanned: the indexes made here, by the sequence after which they start.
	indexing *semaphore.Weighted
	scanned  map[uint64]*scan

	secrets secrets

	wide, narrow *stateCache
	// badSnapshots has the names of those that could not be loaded.
	badSnapshots sync.Map
}

// New returns the history that a reader holds: that of a store.Store, or of a running broker's journal.
func New(reader *persistence.Reader, brokerName string) *History {
	return NewIn(Room{}, reader, brokerName)
}

// NewIn is like [New], with other bounds than the default ones.
func NewIn(room Room, reader *persistence.Reader, brokerName string) *History {
	return &History{
		reader: reader,
		picker: persistence.NewReader(rebuild.FromBlocks(reader.Contents), "", nil),
		room:   room,
		core: broker.Config{
			Name:   brokerName,
			Limits: messages.Limits{PayloadBytes: 4 * messages.MaxEntryBytes},
			Logger: slog.New(slog.DiscardHandler),
		},
		indexing: semaphore.NewWeighted(1),
		scanned:  map[uint64]*scan{},
		wide:     newStateCache(keptWide),
		narrow:   newStateCache(keptNarrow),
		secrets:  secrets{until: map[uint64]uint64{}, noted: map[string]bool{}},
	}
}

// Point is a position and a time. Position 0 is before the first entry.
type Point struct {
	Position uint64    `json:"position"`
	Time     time.Time `json:"time,omitzero"`
}

// Span is how far a history reaches. State can be shown from Oldest on, and entries after it.
type Span struct {
	Oldest Point `json:"oldest"`
	Latest Point `json:"latest"`
}

// Span tells how far the history reaches now. If nothing has been trimmed, Oldest has position 0
// and the time of the first entry.
func (h *History) Span(ctx context.Context) (Span, error) {
	return searching(ctx, h, func(sr *search) (Span, error) {
		span := Span{Oldest: sr.oldest()}
		if span.Oldest.Position == 0 {
			first, err := sr.firstAfter(ctx, persistence.Cursor{})
			if err != nil {
				return span, err
			}
			span.Oldest.Time = events.Time(first.GetTime())
		}
		var err error
		_, span.Latest, err = sr.end(ctx)
		return span, err
	})
}

// TrimmedError says that what was asked for is older than anything kept. It is a
// [persistence.ErrTrimmed].
type TrimmedError struct {
	// What names the thing that was asked for.
	What   string
	Oldest Point
}

func (e *TrimmedError) Error() string {
	return fmt.Sprintf("%s has been trimmed from history; the oldest position kept is %d, at %s",
		e.What, e.Oldest.Position, formatTime(e.Oldest.Time))
}

// Unwrap returns [persistence.ErrTrimmed].
func (e *TrimmedError) Unwrap() error { return persistence.ErrTrimmed }

// searching answers one question in a search of its own. If a trim overtakes that, it returns a [TrimmedError].
func searching[Answer any](
	ctx context.Context, h *History, ask func(*search) (Answer, error),
) (answer Answer, err error) {
	sr, err := h.newSearch(ctx)
	if err != nil {
		return answer, err
	}
	answer, err = ask(sr)
	if _, explained := errors.AsType[*TrimmedError](err); !explained && errors.Is(err, persistence.ErrTrimmed) {
		if now, failure := h.newSearch(ctx); failure == nil {
			err = &TrimmedError{What: "the part being read", Oldest: now.oldest()}
		}
	}
	return answer, err
}

type progressKey struct{}

// WithProgress returns a context under which long readings tell, on the caller's goroutine, how
// many positions they have covered, and of how many. One question may take several readings.
func WithProgress(ctx context.Context, report func(done, total uint64)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

func progress(ctx context.Context, done, total uint64) {
	if report, wanted := ctx.Value(progressKey{}).(func(done, total uint64)); wanted {
		report(min(done, total), total)
	}
}

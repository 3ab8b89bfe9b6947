package persistence_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
)

func TestEntriesSurviveARestart(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	first := lead(t, s.journal())
	check(t, first.Append(t.Context(), record("a", "", "\x00\r\n")))
	middle := first.Cursor()
	check(t, first.Append(t.Context(), nil))
	check(t, first.Append(t.Context(), record("d")))
	check(t, first.Close())
	wantError(t, first.Append(t.Context(), record("late")), persistence.ErrClosed)
	s.server.Stop()
	s.start()

	var records []persistence.Record
	second, err := s.journal().Lead(t.Context(), middle, func(record persistence.Record) error {
		records = append(records, record)
		return nil
	})
	check(t, err)
	wantEqual(t, len(records), 2)
	want := persistence.Record{Epoch: 1, First: 4, Entries: record("d"), End: first.Cursor(), Stored: records[1].Stored}
	wantEqual(t, records[1], want)
	wantEqual(t, second.Epoch(), 2)
	check(t, second.Append(t.Context(), record("e")))
	wantEqual(t, second.Cursor().Position, 5)
	check(t, second.Close())
	wantEntries(t, s.journal(), "a", "", "\x00\r\n", "d", "e")
}

func TestReadStopsWhereTheCallerDoes(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write("a", "b", "c")
	enough := errors.New("enough")
	cursor, err := s.journal().Read(t.Context(), persistence.Cursor{}, func(record persistence.Record) error {
		if record.First == 2 {
			return enough
		}
		return nil
	})
	wantError(t, err, enough)
	var rest []string
	_, err = s.journal().Read(t.Context(), cursor, collect(&rest))
	check(t, err)
	wantEqual(t, rest, []string{"b", "c"})

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = s.journal().Read(ctx, persistence.Cursor{}, func(persistence.Record) error { cancel(); return nil })
	wantError(t, err, context.Canceled)

	stream, err := s.js.Stream(t.Context(), streamName)
	check(t, err)
	wantEqual(t, stream.CachedInfo().State.Consumers, 0)
}

func TestANewWriterFencesTheOldOne(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	old := lead(t, s.journal())
	check(t, old.Append(t.Context(), record("a")))
	successor := lead(t, s.journal())
	wantError(t, old.Append(t.Context(), record("stale")), persistence.ErrFenced)
	check(t, successor.Append(t.Context(), record("b")))
	wantError(t, old.Append(t.Context(), nil), persistence.ErrFenced)
	wantEntries(t, s.journal(), "a", "b")
}

func TestOnlyOneRivalGetsAnEpoch(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write()
	_, err := s.journal().Lead(t.Context(), persistence.Cursor{}, func(persistence.Record) error {
		wantEqual(t, lead(t, s.journal()).Epoch(), 2)
		return nil
	})
	wantError(t, err, persistence.ErrFenced)
}

// deaf is a real JetStream whose next acknowledgement can be dropped.
type deaf struct {
	jetstream.JetStream
	drop bool
}

func (d *deaf) Publish(
	ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	ack, err := d.JetStream.Publish(ctx, subject, data, options...)
	if d.drop {
		d.drop = false
		return nil, nats.ErrTimeout
	}
	return ack, err
}

func TestALostAcknowledgementStoresOnce(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	lossy := &deaf{JetStream: s.js, drop: true}
	s.js = lossy
	writer := lead(t, s.journal())
	wantEqual(t, writer.Cursor().Sequence, 1)
	lossy.drop = true
	check(t, writer.Append(t.Context(), record("a")))
	check(t, writer.Append(t.Context(), record("b")))
	wantEntries(t, s.journal(), "a", "b")
}

func TestAppendEndsWithTheServer(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	writer := lead(t, s.journal())
	s.server.Stop()
	err := writer.Append(t.Context(), record("a"))
	wantError(t, err, persistence.ErrOutcomeUnknown)
	wantError(t, err, persistence.ErrClosed)
}

func TestTheLargestRecordSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	journal := s.journal()
	writer := lead(t, journal)
	tooLarge := bytes.Repeat([]byte{'x'}, journal.MaxRecordBytes()-persistence.EntryOverheadBytes+1)
	wantError(t, writer.Append(t.Context(), [][]byte{tooLarge}), persistence.ErrTooLarge)
	check(t, writer.Append(t.Context(), [][]byte{tooLarge[1:]}))
	check(t, writer.Append(t.Context(), [][]byte{tooLarge[:2<<20]})) // Needs a second pull.
	s.server.Stop()
	s.start()
	end, err := s.journal().Read(t.Context(), persistence.Cursor{}, ignore)
	check(t, err)
	wantEqual(t, end, writer.Cursor())
}

func TestAStreamThatForgetsIsRefused(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	s.write("a")
	stream, err := s.js.Stream(t.Context(), streamName)
	check(t, err)
	config := stream.CachedInfo().Config
	config.MaxAge = time.Hour
	_, err = s.js.UpdateStream(t.Context(), config)
	check(t, err)
	if _, err := s.open(); err == nil {
		t.Fatal("opened a stream with an age limit")
	}
}

package persistence_test

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const streamName = "PARLEY_JOURNAL_main"

var quiet = slog.New(slog.DiscardHandler)

// store is a data directory with the real journal server on it.
type store struct {
	t      *testing.T
	dir    *embedded.Directory
	server *embedded.Server
	js     jetstream.JetStream
}

func newStore(t *testing.T) *store {
	t.Helper()
	dir, err := embedded.Lock(t.TempDir())
	check(t, err)
	s := &store{t: t, dir: dir}
	s.start()
	t.Cleanup(func() {
		s.server.Stop()
		check(t, dir.Unlock())
	})
	return s
}

func (s *store) start() {
	s.t.Helper()
	var err error
	s.server, err = embedded.StartJournal(s.dir, quiet)
	check(s.t, err)
	connection, err := s.server.Connect()
	check(s.t, err)
	s.js, err = jetstream.New(connection)
	check(s.t, err)
}

func (s *store) markFile() string { return s.dir.Path("main.mark") }

func (s *store) open() (*persistence.Journal, error) {
	return persistence.Open(s.t.Context(),
		persistence.Config{JetStream: s.js, Broker: "main", MarkFile: s.markFile(), Logger: quiet})
}

func (s *store) journal() *persistence.Journal {
	s.t.Helper()
	journal, err := s.open()
	check(s.t, err)
	return journal
}

// write takes an epoch and stores each entry as a record.
func (s *store) write(entries ...string) {
	s.t.Helper()
	writer := lead(s.t, s.journal())
	for _, entry := range entries {
		check(s.t, writer.Append(s.t.Context(), record(entry)))
	}
	check(s.t, writer.Close())
}

func lead(t *testing.T, journal *persistence.Journal) *persistence.Writer {
	t.Helper()
	writer, err := journal.Lead(t.Context(), persistence.Cursor{}, ignore)
	check(t, err)
	t.Cleanup(func() { check(t, writer.Close()) })
	return writer
}

func ignore(persistence.Record) error { return nil }

func record(texts ...string) [][]byte {
	entries := make([][]byte, len(texts))
	for i, text := range texts {
		entries[i] = []byte(text)
	}
	return entries
}

func collect(texts *[]string) func(persistence.Record) error {
	return func(record persistence.Record) error {
		for _, entry := range record.Entries {
			*texts = append(*texts, string(entry))
		}
		return nil
	}
}

func wantEntries(t *testing.T, journal *persistence.Journal, want ...string) {
	t.Helper()
	var got []string
	_, err := journal.Read(t.Context(), persistence.Cursor{}, collect(&got))
	check(t, err)
	wantEqual(t, got, want)
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

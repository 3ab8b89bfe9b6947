package embedded

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestTheLifetimeOfCachedBlocksReachesEachStream(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := Lock(t.TempDir())
	check(err)
	defer func() { check(dir.Unlock()) }()
	journal, err := StartJournal(dir, slog.New(slog.DiscardHandler))
	check(err)
	defer journal.Stop()
	streams, err := journal.JetStream()
	check(err)
	for _, name := range []string{"A", "B"} {
		_, err = streams.CreateStream(t.Context(), jetstream.StreamConfig{Name: name})
		check(err)
	}
	lifetimes := func() (all []time.Duration) {
		check(eachCacheLifetime(journal.nats.Load(), func(setting *time.Duration) { all = append(all, *setting) }))
		return all
	}
	if own := lifetimes(); !slices.Equal(own, []time.Duration{10 * time.Second, 10 * time.Second}) {
		t.Fatalf("NATS's own lifetimes are %v", own)
	}
	journal.expireBlocksAfter(time.Second)
	for giveUp := time.Now().Add(time.Minute); slices.Max(lifetimes()) != time.Second; time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("the lifetimes are %v", lifetimes())
		}
	}
}

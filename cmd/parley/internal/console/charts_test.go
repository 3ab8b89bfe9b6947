package console

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

func TestRatesAreNotTakenAcrossLeaders(t *testing.T) {
	var c charts
	second := func(n int) time.Time { return time.Unix(int64(n), 0) }
	add := func(at int, epoch, queued uint64) {
		c.add(&messages.Status{Epoch: epoch, Time: second(at),
			Services: []messages.ServiceStatus{{Name: "a", Depth: at, Flow: messages.Flow{Queued: queued}}}})
	}
	add(2, 1, 100)
	add(4, 1, 110)
	add(6, 2, 500)
	add(10, 2, 504)
	add(12, 2, 504)
	got, err := c.read(t.Context(), replay.At{}, chartsQuery{Service: "a", Until: second(11)})
	if diff := cmp.Diff([]sample{{second(4), 4, 5, 0}, {second(10), 10, 1, 0}}, got.Samples); diff != "" || err != nil {
		t.Error(diff, err)
	}
	for at := range 2 * keptSamples {
		add(20+at, 2, 504)
	}
	if len(c.total) != keptSamples || len(c.services["a"]) != keptSamples {
		t.Errorf("it keeps %d and %d samples", len(c.total), len(c.services["a"]))
	}
}

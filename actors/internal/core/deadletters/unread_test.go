package deadletters_test

import (
	"testing"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/content/contenttest"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func TestOneEntryBuriesOnlySoManyHoweverTheyAreSpread(t *testing.T) {
	const endpoints, each = 10, messages.MaxUnreadAtOnce / 4
	bench := contenttest.New(t)
	letters := deadletters.New(bench.Tables, bench.Holdings)
	advised := 0
	letters.Advise = func(_ *events.Death, count int) { advised += count }
	bench.Enter(func() {
		for endpoint := range events.EndpointID(endpoints) {
			var inbox content.Inbox
			for range each {
				message := &events.Message{Id: bench.Change.NextMessage(), Type: "t"}
				bench.Insert(&inbox, bench.HoldMessage(message, 0, nil, content.Account{Name: "a"}))
			}
			letters.SetPending("a", inbox)
			letters.Dispose(endpoint, &events.Death{Service: "a"})
		}
	})
	filed := func() (count int) {
		for range letters.From(0) {
			count++
		}
		return count
	}
	if filed() != messages.MaxUnreadAtOnce || letters.Count("a") != endpoints*each || advised != endpoints*each {
		t.Fatalf("%d are filed, %d counted and %d advised", filed(), letters.Count("a"), advised)
	}
	for letters.HasSetAside() {
		bench.Enter(letters.Step)
	}
	if filed() != endpoints*each || letters.Len() != filed() || bench.Usage("a").Messages != 0 {
		t.Errorf("%d are filed and %d counted, and %+v is used", filed(), letters.Len(), bench.Usage("a"))
	}
}

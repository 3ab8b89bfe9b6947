package receipts_test

import (
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/content/contenttest"
	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func TestAReplacedReceiptLastsItsOwnWindow(t *testing.T) {
	noKeys := func(_, _ string) content.Body { return content.Body{} }
	live, copied := contenttest.New(t), contenttest.New(t)
	original := receipts.New(live.Tables, live.Holdings, noKeys)
	replica := receipts.New(copied.Tables, copied.Holdings, noKeys)
	both := func(decide func()) {
		entry := live.Enter(decide)
		copied.Enter(func() {
			for _, event := range entry.Events {
				replica.Apply(event)
			}
		})
	}
	for _, id := range []string{"replaced", "once", "replaced"} {
		live.Now += int64(time.Minute)
		both(func() {
			receipt := &events.Receipt{Id: id, ExpiresAt: live.Change.Time + int64(messages.IDWindow)}
			original.Remember("a", receipt, nil, nil)
		})
	}

	live.Now += int64(messages.IDWindow - time.Second)
	both(original.ForgetDue)
	for _, r := range []*receipts.Receipts{original, replica} {
		if r.Find("a", "once") != nil || r.Find("a", "replaced") == nil || r.Check() != nil {
			t.Fatalf("the wrong receipts are left: %d, %v", r.Len(), r.Check())
		}
	}
	live.Now += int64(2 * time.Second)
	both(original.ForgetDue)
	if rows := live.Tables.Rows() + copied.Tables.Rows(); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}

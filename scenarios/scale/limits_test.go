package scale

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

var (
	valueCount = flag.Int("values", 2000, "the most values that BenchmarkLimitedValues has")
	turnCount  = flag.Int("turns", 4000, "how many turns it times at each size")
)

// BenchmarkLimitedValues times turns behind a value that is at its limit, and that has ten waiting groups
// for each other value. A turn posts its message again, so the sizes stay as they are.
func BenchmarkLimitedValues(b *testing.B) {
	const waitingPerValue = 10
	for _, values := range []int{*valueCount / 100, *valueCount / 10, *valueCount} {
		b.Run(fmt.Sprintf("values=%d/waiting=%d", values, waitingPerValue*values), func(b *testing.B) {
			const limit = `{"concurrent":1,"rate":"1000/s","per_header":"merchant"}`
			s := newSite(b, `{"services":{"orders":{"limits":[`+limit+`]}}}`)
			s.fill(waitingPerValue*values, func(i int) messages.Op { return paymentFor("hot", fmt.Sprint("hot-", i)) })
			_, err := s.caller.Receive(b.Context(), messages.Receive{LockFor: messages.MaxLock})
			s.must(err)
			s.fill(values, func(i int) messages.Op {
				name := fmt.Sprint("merchant-", i)
				return paymentFor(name, name)
			})

			served := map[string]bool{}
			turns := 0
			began := time.Now()
			for turns < max(values, *turnCount) {
				turns += s.takeTurns(served)
			}
			b.ReportMetric(float64(time.Since(began).Microseconds())/float64(turns), "µs/turn")
			if served["hot"] || len(served) != values {
				b.Fatalf("%d of %d values were served; the one at its limit: %t", len(served), values, served["hot"])
			}
		})
	}
}

func paymentFor(merchant, group string) messages.Op {
	headers := messages.Headers{"merchant": merchant}
	return messages.Op{Kind: messages.OpPost, To: service, ToGroup: group, Headers: headers}
}

// takeTurns takes many at once, so that the broker's work counts for more than the way there and back.
func (s *site) takeTurns(served map[string]bool) int {
	deliveries, err := s.caller.Receive(s.b.Context(), messages.Receive{Groups: 500, Wait: messages.MaxWait})
	s.must(err)
	if len(deliveries) == 0 {
		s.b.Fatal("the other values are held up")
	}
	var commits []messages.Request
	for _, delivery := range deliveries {
		merchant := delivery.Messages[0].Headers["merchant"]
		served[merchant] = true
		again := []messages.Op{paymentFor(merchant, delivery.Group)}
		commits = append(commits, messages.Request{Commit: &messages.Commit{Tx: delivery.Tx, Ops: again, Quiet: true}})
	}
	replies, err := s.caller.Batch(s.b.Context(), commits)
	s.must(err)
	for _, reply := range replies {
		if reply.Error != nil {
			s.b.Fatal(reply.Error)
		}
	}
	return len(deliveries)
}

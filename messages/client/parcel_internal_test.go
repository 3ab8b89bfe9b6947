package client

import (
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
)

// An answered attempt is recycled, so the failure must not come to it afterwards.
func TestAFailureAndALateAnswerDoNotShareAParcel(t *testing.T) {
	const count = 1000
	answer := &nats.Msg{Data: []byte(`{"replies":[{}` + strings.Repeat(",{}", count-1) + `]}`)}
	for range 50 {
		p := &parcel{client: &Client{}}
		for range count {
			p.attempts = append(p.attempts, newAttempt(encodedRequest{}))
		}
		// The failure stalls at the first attempt, until there is room for its signal.
		first := p.attempts[0]
		first.done = make(chan struct{})
		var landings sync.WaitGroup
		landings.Go(func() { p.land(nil, errUnanswered) })
		for !first.over.Load() {
			runtime.Gosched()
		}
		landings.Go(func() { p.land(answer, nil) })
		runtime.Gosched()
		<-first.done
		landings.Wait()
		for i, a := range p.attempts {
			if a.failure == nil {
				t.Fatalf("attempt %d was answered while the failure was being given out", i)
			}
		}
	}
}

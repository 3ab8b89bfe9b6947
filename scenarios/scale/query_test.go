package scale

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var groupCount = flag.Int("groups", 20_000, "how many groups BenchmarkQuery has")

const (
	answerSize     = 100
	indexedCatalog = `{"services":{"small":{},"orders":{"indexes":{%s}}}}`
)

// BenchmarkQuery asks for 100 groups that lie evenly among all the others, and for others each time.
// Then it has a second index built, and asks both after a restart, when no row is in memory.
func BenchmarkQuery(b *testing.B) {
	values := *groupCount / answerSize
	s := newSite(b, fmt.Sprintf(indexedCatalog, `"plan":"/plan"`))
	s.fill(*groupCount, func(i int) messages.Op {
		state := fmt.Appendf(nil, `{"plan":%d,"region":%[1]d,"mail":"customer-%d@example.com","seats":3}`, i%values, i)
		group := fmt.Sprintf("customer-%08d", i)
		return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{Value: state}}
	})
	ask := s.querier()
	s.reportSpans("query", s.timeQueries(ask, "plan", values))

	stop := s.keepSmallServiceBusy()
	began := time.Now()
	s.Apply(fmt.Sprintf(indexedCatalog, `"plan":"/plan","region":"/region"`))
	for ticks := time.Tick(10 * time.Millisecond); errors.Is(ask("region", 0), messages.Busy); {
		<-ticks
	}
	b.ReportMetric(time.Since(began).Seconds(), "s/new-index")
	s.reportSpans("small-commit", stop())

	s.Restart()
	s.reportSpans("cold-query", s.timeQueries(s.querier(), "region", values))
}

// querier returns what asks once, with no retries, and checks the size of the answer.
func (s *site) querier() func(index string, value int) error {
	conn := s.Connect()
	return func(index string, value int) error {
		where := map[string]messages.JSON{index: messages.JSON(strconv.Itoa(value))}
		request, err := json.Marshal(messages.ReadGroups{Where: where})
		s.must(err)
		answer, err := conn.Request(s.caller.Subjects().Read(messages.VerbGroups, service), request, time.Minute)
		s.must(err)
		var reply struct {
			messages.Refusal
			messages.GroupStates
		}
		s.must(json.Unmarshal(answer.Data, &reply))
		if reply.Error != nil {
			return reply.Error
		}
		if len(reply.Groups) != answerSize {
			s.b.Fatalf("got %d groups; want %d", len(reply.Groups), answerSize)
		}
		return nil
	}
}

func (s *site) timeQueries(ask func(index string, value int) error, index string, values int) (spans []time.Duration) {
	const queries = 100
	for i := range queries {
		began := time.Now()
		s.must(ask(index, i*values/queries))
		spans = append(spans, time.Since(began))
	}
	return spans
}

// keepSmallServiceBusy has it commit again and again. stop returns how long each commit took.
func (s *site) keepSmallServiceBusy() (stop func() []time.Duration) {
	small := client.New(s.Connect(), "small")
	busy, cancel := context.WithCancel(s.b.Context())
	ops := []messages.Op{
		{Kind: messages.OpSetState, Group: "g", StateCommand: messages.StateCommand{Value: messages.JSON("1")}},
	}
	var spans []time.Duration
	var running errgroup.Group
	running.Go(func() error {
		for ticks := time.Tick(2 * time.Millisecond); len(spans) == 0 || busy.Err() == nil; <-ticks {
			began := time.Now()
			if _, err := small.Commit(s.b.Context(), messages.Commit{Ops: ops}); err != nil {
				return err
			}
			spans = append(spans, time.Since(began))
		}
		return nil
	})
	return func() []time.Duration {
		cancel()
		s.must(running.Wait())
		return spans
	}
}

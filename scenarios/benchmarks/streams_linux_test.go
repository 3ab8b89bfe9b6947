package benchmarks

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

const webSource = `{"sources":{"web":{"stream":"WEB","to":"a","group_token":2}}}`

func (s *site) stream(b *testing.B, storage jetstream.StorageType) jetstream.JetStream {
	streams, err := jetstream.New(s.Connect())
	must(b, err)
	web := jetstream.StreamConfig{Name: "WEB", Subjects: []string{"web.*"}, Storage: storage}
	_, err = streams.CreateStream(b.Context(), web)
	must(b, err)
	return streams
}

func BenchmarkSource(b *testing.B) {
	row(b, "messages from publisher to handler, 64 at once", func(b *testing.B, s *site) {
		streams := s.stream(b, jetstream.FileStorage)
		arrived := map[string]chan struct{}{}
		s.Apply(webSource)
		for caller := range 64 {
			arrived[strconv.Itoa(caller)] = make(chan struct{}, 1)
		}
		s.measure(b, s.serving(worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
			arrived[tx.Group()] <- struct{}{}
			return nil
		}), worker.MaxReaders(len(arrived))), callers(len(arrived), 1, func(ctx context.Context, caller int) error {
			if _, err := streams.Publish(ctx, fmt.Sprint("web.", caller), small().JSON); err != nil {
				return err
			}
			select {
			case <-arrived[strconv.Itoa(caller)]:
			case <-ctx.Done():
			}
			return ctx.Err()
		}))
	})
	for _, backlog := range []int{20_000, 200_000} {
		row(b, fmt.Sprintf("backlog of %d messages", backlog), func(b *testing.B, s *site) {
			// On disk, with an fsync for each, the backlog would take a minute to publish.
			streams := s.stream(b, jetstream.MemoryStorage)
			for i := range backlog {
				subject := fmt.Sprint("web.", i%1000)
				_, err := streams.PublishAsync(subject, small().JSON, jetstream.WithStallWait(time.Minute))
				must(b, err)
			}
			<-streams.PublishAsyncComplete()
			s.once(b, backlog, func() {
				s.Apply(webSource)
				ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
				defer cancel()
				for depth := 0; depth < backlog; time.Sleep(5 * time.Millisecond) {
					status, err := s.admin.Status(ctx, messages.StatusQuery{Service: service})
					must(b, err)
					depth = status.Services[0].Depth
				}
			})
		})
	}
}

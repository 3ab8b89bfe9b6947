package benchmarks

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages/client"
)

// Each pair of rows fills a stream on a NATS of the user's own: from a plain asynchronous publisher,
// and from a sink with as many messages waiting. That NATS runs in this process, so its time is the client's.
func BenchmarkSinkBesideAPublisher(b *testing.B) {
	for _, kind := range []struct {
		name    string
		syncing bool
		count   int
	}{{"syncing NATS", true, 5000}, {"stock NATS", false, 200_000}} {
		b.Run(kind.name, func(b *testing.B) {
			s := newSite(b, `{"services":{"a":{}},"sinks":["web.*"]}`, "--nats", serveNATS(b, kind.syncing))
			bodies := make([]client.Content, kind.count)
			for i := range bodies {
				bodies[i] = small()
			}
			b.Run("publisher", func(b *testing.B) {
				s.timeFilling(b, kind.count, func(streams jetstream.JetStream) error {
					for _, body := range bodies {
						_, err := streams.PublishAsync("web.a", body.JSON, jetstream.WithStallWait(time.Minute))
						if err != nil {
							return err
						}
					}
					return nil
				})
			})
			b.Run("sink", func(b *testing.B) {
				// They wait, since there is no stream yet.
				s.fill(b, kind.count, 1000, func(ops *client.Ops, i int) { ops.Publish("web.a", bodies[i]) })
				s.timeFilling(b, kind.count, func(jetstream.JetStream) error { return nil })
			})
		})
	}
}

func serveNATS(b *testing.B, syncing bool) (url string) {
	own, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
		JetStream: true, StoreDir: b.TempDir(), SyncAlways: syncing,
	})
	must(b, err)
	own.Start()
	b.Cleanup(func() {
		own.Shutdown()
		own.WaitForShutdown()
	})
	if !own.ReadyForConnections(time.Minute) {
		b.Fatal("NATS did not start")
	}
	return own.ClientURL()
}

// timeFilling makes a stream, reports the time from its first message until it has them all, and removes it.
func (s *site) timeFilling(b *testing.B, count int, publish func(jetstream.JetStream) error) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	first, err := s.conn.SubscribeSync("web.*")
	must(b, err)
	must(b, first.AutoUnsubscribe(1))
	must(b, s.conn.Flush())
	streams := s.stream(b, jetstream.FileStorage)
	stream, err := streams.Stream(ctx, "WEB")
	must(b, err)
	published := make(chan error, 1)
	go func() { published <- publish(streams) }()
	_, err = first.NextMsgWithContext(ctx)
	must(b, err)
	s.once(b, count, func() {
		for ; stream.CachedInfo().State.Msgs < uint64(count); time.Sleep(5 * time.Millisecond) {
			_, err := stream.Info(ctx)
			must(b, err)
		}
	})
	must(b, <-published)
	must(b, streams.DeleteStream(ctx, "WEB"))
}

func BenchmarkSink(b *testing.B) {
	for _, count := range []int{1, 64, 1000} {
		row(b, fmt.Sprintf("messages from commit to stream, %d at once", count), func(b *testing.B, s *site) {
			s.stream(b, jetstream.FileStorage)
			s.Apply(`{"sinks":["web.*"]}`)
			published := make([]*nats.Subscription, count)
			for caller := range published {
				var err error
				published[caller], err = s.conn.SubscribeSync(fmt.Sprint("web.", caller))
				must(b, err)
			}
			s.measure(b, callers(count, 1, func(ctx context.Context, caller int) error {
				_, err := s.client.Do(ctx, func(ops *client.Ops) { ops.Publish(published[caller].Subject, small()) })
				if err == nil {
					_, err = published[caller].NextMsgWithContext(ctx)
				}
				return err
			}))
		})
	}
}

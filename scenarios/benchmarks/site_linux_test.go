package benchmarks

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	kibibyte   = 1 << 10
	mebibyte   = 1 << 20
	smallBytes = 256

	service      = "a"
	plainCatalog = `{"services":{"a":{},"b":{}}}`
	subjects     = messages.Subjects(messages.DefaultBroker)
)

// site is a broker under measurement.
type site struct {
	*process.Server
	conn *nats.Conn
	// client acts as the service.
	client *client.Client
	admin  *client.Admin
	// brokers and clients are the ids of the processes whose CPU time counts.
	brokers, clients []int
}

var profiles = flag.String("profiles", "", "a `folder` for a CPU profile of each broker, its set-up included")

func newSite(b *testing.B, catalog string, flags ...string) *site {
	if *profiles == "" {
		return siteOn(catalog, process.Serve(b, flags...))
	}
	profile := filepath.Join(*profiles, strings.ReplaceAll(b.Name(), "/", "-")+".pprof")
	server := process.Serve(b, append(flags, "--profile", profile)...)
	b.Cleanup(server.Stop)
	return siteOn(catalog, server)
}

func siteOn(catalog string, nodes ...*process.Server) *site {
	s := &site{Server: nodes[0], conn: nodes[0].Connect(), admin: nodes[0].Apply(catalog), clients: []int{os.Getpid()}}
	s.client = client.New(s.conn, service)
	for _, node := range nodes {
		s.brokers = append(s.brokers, node.PID())
	}
	return s
}

// row is a benchmark on a broker of its own.
func row(b *testing.B, name string, run func(*testing.B, *site)) {
	b.Run(name, func(b *testing.B) { run(b, newSite(b, plainCatalog)) })
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// padded is JSON that does not compress, and is like no other body.
func padded(size int) client.Content {
	const opening, closing = `{"pad":"`, `"}`
	body := append(make([]byte, 0, size), opening...)
	body = base64.RawURLEncoding.AppendEncode(body, randomBytes((size-len(opening))*3/4))
	return client.Content{Body: messages.Body{JSON: append(body[:size-len(closing)], closing...)}}
}

func jsonBody(text string) client.Content {
	return client.Content{Body: messages.Body{JSON: messages.JSON(text)}}
}

// noise is bytes that do not compress.
func noise(size int) client.Content { return client.Bytes("", randomBytes(size)) }

func randomBytes(count int) []byte {
	random := make([]byte, 0, count+8)
	for len(random) < count {
		random = binary.LittleEndian.AppendUint64(random, rand.Uint64())
	}
	return random[:count]
}

// small is the body wherever a row names no other.
func small() client.Content { return padded(smallBytes) }

// fill adds operations for count things, so many to a commit.
func (s *site) fill(b *testing.B, count, perCommit int, add func(ops *client.Ops, i int)) {
	for first := 0; first < count; first += perCommit {
		_, err := s.client.Do(b.Context(), func(ops *client.Ops) {
			for i := first; i < min(count, first+perCommit); i++ {
				add(ops, i)
			}
		})
		must(b, err)
	}
}

// begin opens dialogs of the service with itself, each with two groups and one message.
func (s *site) begin(b *testing.B, dialogs int) {
	s.fill(b, dialogs, 1000, func(ops *client.Ops, _ int) { ops.Begin(service).Send(small()) })
}

// bounce is the turn of `parley bench`: it adds one to the group's state, and sends the message back.
func bounce(ops *client.Ops, delivery *messages.Delivery) {
	count, _ := strconv.Atoi(string(delivery.State)) // A new group's null counts as 0.
	ops.SetState(count + 1)
	ops.On(delivery.Messages[0].Handle).Send(client.Content{Body: delivery.Messages[0].Body})
}

var bouncer = worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
	bounce(&tx.Ops, &tx.Delivery)
	return nil
})

// answerer sends each request back, and ends its dialog.
func answerer() worker.Handler {
	w := worker.New[struct{}]()
	w.OnOther(func(_ context.Context, t *worker.Turn[struct{}]) error {
		t.Reply(client.Content{Body: t.Message.Body}).End()
		return nil
	})
	return w
}

// serving is a worker that notes nothing.
func (s *site) serving(handler worker.Handler, options ...worker.Option) load {
	return func(ctx context.Context, _ *meter) error { return worker.Serve(ctx, s.client, handler, options...) }
}

// turns is a worker that notes the messages of each committed turn.
func (s *site) turns(readers int, handler worker.Handler, options ...worker.Option) load {
	return func(ctx context.Context, m *meter) error {
		return s.serving(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
			began := time.Now()
			count := len(tx.Delivery.Messages)
			tx.After(func(_ uint64, err error) {
				if err == nil {
					m.note(count, began)
				}
			})
			return handler.Handle(ctx, tx)
		}), append(options, worker.MaxReaders(readers))...)(ctx, m)
	}
}

// commits is callers that each commit again and again.
func (s *site) commits(count, perCommit int, build func(*client.Ops)) load {
	return callers(count, perCommit, func(ctx context.Context, _ int) error {
		_, err := s.client.Do(ctx, build)
		return err
	})
}

// calls is callers that each call the service again and again.
func (s *site) calls(count, size int) load {
	caller := client.New(s.Connect(), "b")
	return callers(count, 1, func(ctx context.Context, _ int) error {
		_, err := caller.Call(ctx, client.Call{To: service, Content: padded(size)})
		return err
	})
}

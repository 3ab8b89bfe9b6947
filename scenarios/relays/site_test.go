package relays

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	patience = 30 * time.Second
	subjects = messages.Subjects(messages.DefaultBroker)
)

func TestMain(m *testing.M) {
	process.Overlap()
	m.Run()
}

// site is a user's own NATS, and a broker on it with the service orders.
type site struct {
	t       *testing.T
	ctx     context.Context
	options *server.Options
	nats    *server.Server
	config  actors.Config
	broker  *actors.Broker
	conn    *nats.Conn
	streams jetstream.JetStream
	admin   *client.Admin
	orders  *client.Client
}

func newSite(t *testing.T, adjust ...func(*server.Options)) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, ctx: patient(t), options: serverOptions(t)}
	for _, change := range adjust {
		change(s.options)
	}
	s.startNATS()
	s.conn = s.connect()
	var err error
	s.streams, err = jetstream.New(s.conn)
	must(t, err)
	s.admin, s.orders = client.NewAdmin(s.conn), client.New(s.conn, "orders")
	s.config = actors.Config{DataDir: t.TempDir(), NATS: s.connect(), Logger: testLogger(t)}
	s.start()
	t.Cleanup(s.stop)
	s.apply(`{"services":{"orders":{}}}`)
	return s
}

// serve starts a NATS server that lasts no longer than the test.
func serve(t *testing.T, options *server.Options) *server.Server {
	started, err := server.NewServer(options.Clone())
	must(t, err)
	started.Start()
	t.Cleanup(func() {
		started.Shutdown()
		started.WaitForShutdown()
	})
	if !started.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return started
}

func serverOptions(t *testing.T) *server.Options {
	return &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	}
}

func (s *site) startNATS() {
	s.nats = serve(s.t, s.options)
	s.options.Port = s.nats.Addr().(*net.TCPAddr).Port
}

func (s *site) stopNATS() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

func (s *site) connect(options ...nats.Option) *nats.Conn { return s.connectTo(s.nats, options...) }

func (s *site) connectTo(to *server.Server, options ...nats.Option) *nats.Conn {
	options = append(options, nats.MaxReconnects(-1))
	options = append(options, nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	conn, err := nats.Connect(to.ClientURL(), options...)
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

func (s *site) start() {
	var err error
	s.broker, err = actors.Start(s.ctx, s.config)
	must(s.t, err)
}

func (s *site) stop() { must(s.t, s.broker.Stop()) }

func (s *site) tryApply(catalog string) error {
	var apply messages.Apply
	must(s.t, messages.Decode([]byte(catalog), &apply))
	_, err := s.admin.Apply(s.ctx, apply)
	return err
}

func (s *site) apply(catalog string) {
	s.t.Helper()
	must(s.t, s.tryApply(catalog))
}

func (s *site) makeStream(config jetstream.StreamConfig) jetstream.Stream {
	s.t.Helper()
	stream, err := s.streams.CreateOrUpdateStream(s.ctx, config)
	must(s.t, err)
	return stream
}

func (s *site) publish(subject string, bodies ...string) {
	s.t.Helper()
	for _, body := range bodies {
		s.publishWith(subject, nil, body)
	}
}

func (s *site) publishWith(subject string, header nats.Header, body string) {
	s.t.Helper()
	_, err := s.streams.PublishMsg(s.ctx, &nats.Msg{Subject: subject, Header: header, Data: []byte(body)})
	must(s.t, err)
}

// take consumes the next message, once there is one.
func (s *site) take() (group string, _ messages.Message) {
	s.t.Helper()
	deliveries, err := s.orders.Receive(s.ctx, messages.Receive{Wait: messages.MaxWait})
	must(s.t, err)
	_, err = s.orders.Consume(s.ctx, deliveries[0], nil)
	must(s.t, err)
	return deliveries[0].Group, deliveries[0].Messages[0]
}

// expect consumes messages, which must be these, each as GROUP:BODY.
func (s *site) expect(want ...string) {
	s.t.Helper()
	for i := range want {
		if group, message := s.take(); group+":"+string(message.Bytes()) != want[i] {
			s.t.Fatalf("got %s:%s, want %q", group, message.Bytes(), want[i:])
		}
	}
}

// until asks for the status, of which there is no signal, until it is as wanted.
func (s *site) until(wanted func(*messages.Status) bool) *messages.Status {
	s.t.Helper()
	for tick := time.Tick(5 * time.Millisecond); ; {
		status, err := s.admin.Status(s.ctx, messages.StatusQuery{})
		must(s.t, err)
		if wanted(status) {
			return status
		}
		select {
		case <-tick:
		case <-s.ctx.Done():
			s.t.Fatalf("the status stays %+v", status)
		}
	}
}

// eventually waits for something of which there is no signal.
func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for tick := time.Tick(5 * time.Millisecond); !holds(); <-tick {
		if s.ctx.Err() != nil {
			s.t.Fatalf("it never came true that %s", what)
		}
	}
}

func (s *site) state(stream jetstream.Stream) jetstream.StreamState {
	s.t.Helper()
	info, err := stream.Info(s.ctx)
	must(s.t, err)
	return info.State
}

// holds waits until a stream has so many messages.
func (s *site) holds(stream jetstream.Stream, count uint64) {
	s.t.Helper()
	s.eventually(fmt.Sprint("the stream holds ", count), func() bool { return s.state(stream).Msgs == count })
}

// stuck waits until the first source shows this problem, or none.
func (s *site) stuck(problem string) {
	s.t.Helper()
	s.until(func(status *messages.Status) bool {
		shown := status.Sources[0].Problem
		return strings.Contains(shown, problem) && (problem == "") == (shown == "")
	})
}

// expectDead checks that the dead letters are these, each given by a part of "CAUSE: REASON", and
// that the journal rebuilds the state.
func (s *site) expectDead(want ...string) []messages.DeadLetter {
	s.t.Helper()
	s.until(func(status *messages.Status) bool { return status.DeadLetters >= len(want) })
	list, err := s.admin.DeadLetters(s.ctx, messages.DeadQuery{})
	must(s.t, err)
	if !slices.EqualFunc(list.DeadLetters, want, func(letter messages.DeadLetter, part string) bool {
		return strings.Contains(string(letter.Cause)+": "+letter.Reason, part)
	}) {
		s.t.Fatalf("the dead letters are %+v, want %q", list.DeadLetters, want)
	}
	must(s.t, s.broker.Verify(s.ctx))
	return list.DeadLetters
}

func (s *site) redriveAll(want int) {
	s.t.Helper()
	affected, err := s.admin.Redrive(s.ctx, messages.DeadRedrive{DeadSelection: messages.DeadSelection{All: true}})
	if err != nil || affected.Count != want {
		s.t.Fatalf("the redrive gave %+v, %v; want %d", affected, err, want)
	}
}

func testLogger(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustMention(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}

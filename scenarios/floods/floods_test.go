package floods

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	subjects = messages.Subjects(messages.DefaultBroker)
	catalog  = `{"services":{"a":{},"b":{}}}`
	patience = time.Minute
)

func TestMain(m *testing.M) { process.Main(m) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func decode[T any](tb testing.TB, message *nats.Msg, err error) (value T) {
	tb.Helper()
	must(tb, err)
	if refusal := message.Header.Get(messages.HeaderError); refusal != "" {
		tb.Fatal(refusal)
	}
	must(tb, messages.Decode(message.Data, &value))
	return value
}

func ask[T any](tb testing.TB, conn *nats.Conn, subject, request string) T {
	tb.Helper()
	reply, err := conn.Request(subject, []byte(request), patience)
	return decode[T](tb, reply, err)
}

func status(tb testing.TB, conn *nats.Conn) messages.Status {
	tb.Helper()
	return ask[messages.Status](tb, conn, subjects.Admin(messages.VerbStatus), `{"resources":true}`)
}

func next[T any](tb testing.TB, subscription *nats.Subscription) T {
	tb.Helper()
	message, err := subscription.NextMsg(patience)
	return decode[T](tb, message, err)
}

// flood posts numbered bodies into a group of service a, and returns when NATS has them.
func flood(conn *nats.Conn, group string, count, size int) error {
	message := &nats.Msg{Subject: subjects.Post("a"), Header: nats.Header{messages.HeaderGroup: {group}}}
	padding := strings.Repeat("x", size)
	for i := range count {
		message.Data = fmt.Appendf(message.Data[:0], "%d %s", i, padding)[:size]
		if err := conn.PublishMsg(message); err != nil {
			return err
		}
	}
	return conn.FlushTimeout(patience)
}

// brake is a clock that holds up the broker's engine, as a slow disk would.
type brake struct {
	*actors.ManualClock
	sync.RWMutex
}

func (b *brake) Now() time.Time {
	b.RLock()
	defer b.RUnlock()
	return b.ManualClock.Now()
}

type site struct {
	t      *testing.T
	config actors.Config
	brake  brake
	broker *actors.Broker
	conn   *nats.Conn
}

func newSite(t *testing.T, config actors.Config) *site {
	s := &site{t: t, config: config, brake: brake{ManualClock: actors.NewManualClock(time.Now())}}
	s.config.DataDir = t.TempDir()
	s.config.Listen = "127.0.0.1:0"
	s.config.Clock = &s.brake
	s.config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	s.start()
	t.Cleanup(func() { must(t, s.broker.Stop()) })
	ask[struct{}](t, s.conn, subjects.Admin(messages.VerbApply), catalog)
	return s
}

func (s *site) start() {
	var err error
	s.broker, err = actors.Start(s.t.Context(), s.config)
	must(s.t, err)
	s.conn, err = s.broker.Connect()
	must(s.t, err)
}

func (s *site) listen(subject string) *nats.Subscription {
	subscription, err := s.conn.SubscribeSync(subject)
	must(s.t, err)
	return subscription
}

// send returns where the reply to a request will come.
func (s *site) send(subject, request string) *nats.Subscription {
	replies := s.listen(s.conn.NewInbox())
	must(s.t, s.conn.PublishRequest(subject, replies.Subject, []byte(request)))
	return replies
}

// braked runs do while the engine stands, and returns once the gateway has read all that it sent.
func (s *site) braked(do func()) {
	s.brake.Lock()
	defer s.brake.Unlock()
	do()
	// This verb is answered beside the engine, but is read in its turn.
	ask[struct{}](s.t, s.conn, subjects.Admin(messages.VerbStoreExtent), "")
}

func TestAFloodKeepsItsOrderAndLetsOtherRequestsBy(t *testing.T) {
	t.Parallel()
	const count, size = 9000, 5000
	s := newSite(t, actors.Config{})
	var last, elsewhere, during *nats.Subscription
	s.braked(func() {
		must(t, flood(s.conn, "g", count, size))
		last = s.send(subjects.Post("a"), "last")
		elsewhere = s.send(subjects.Post("b"), "elsewhere")
		during = s.send(subjects.Admin(messages.VerbStatus), "")
	})
	if seen := next[messages.Status](t, during).Messages; seen >= count {
		t.Errorf("status waited for all %d posts", seen)
	}
	if position := next[messages.Posted](t, elsewhere).Position; position >= count {
		t.Errorf("a post to another service waited for %d", position)
	}
	if position := next[messages.Posted](t, last).Position; position != count+3 {
		t.Errorf("the service's last post is at position %d", position)
	}
	for received := 0; received < count; {
		reply := ask[messages.Reply](t, s.conn, subjects.API(messages.VerbReceive, "a"), `{"group":"g","max":1000}`)
		for _, message := range reply.Deliveries[0].Messages {
			if !strings.HasPrefix(*message.Text, strconv.Itoa(received)+" ") || len(*message.Text) != size {
				t.Fatalf("post %d is %.20q", received, *message.Text)
			}
			received++
		}
		ask[messages.Reply](t, s.conn, subjects.API(messages.VerbCommit, "a"), `{"tx":"`+reply.Deliveries[0].Tx+`"}`)
	}
}

func TestHeadersComeThroughTheSpoolAsTheyCame(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{})
	socket, err := net.Dial("tcp", strings.TrimPrefix(s.broker.URL(), "nats://"))
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	replies := s.listen("_INBOX.broken")
	// nats.go would not send such headers.
	post := func(replyTo, headers string) {
		block := "NATS/1.0\r\n" + headers + "\r\n\r\n"
		_, err := fmt.Fprintf(socket, "HPUB %s %s %d %[3]d\r\n%s\r\n", subjects.Post("a"), replyTo, len(block), block)
		must(t, err)
	}
	s.braked(func() {
		must(t, flood(s.conn, "g", 5000, 16))
		_, err := io.WriteString(socket, `CONNECT {"headers":true,"verbose":false}`+"\r\n")
		must(t, err)
		post("", "Note: one\r\ntwo\r\nParley-Group: h")
		post("", "Note: one\r\n\r\nParley-Group: h")
		post("", "Parley-Group: h\r\nNote: one\r\nNote: two\r\nEmpty:")
		post(replies.Subject, "Note: one\r\ntwo")
		_, err = io.WriteString(socket, "PING\r\n")
		must(t, err)
		for lines := bufio.NewScanner(socket); lines.Scan() && lines.Text() != "PONG"; {
			must(t, lines.Err())
		}
	})
	reply, err := replies.NextMsg(patience)
	must(t, err)
	if refusal := reply.Header.Get(messages.HeaderError); !strings.Contains(refusal, "line break") {
		t.Errorf("the refusal is %q", refusal)
	}
	if after := status(t, s.conn); after.Messages != 5001 || after.DeadLetters != 2 {
		t.Errorf("%d posts wait, and %d are dead letters", after.Messages, after.DeadLetters)
	}
	whole := ask[messages.Reply](t, s.conn, subjects.API(messages.VerbReceive, "a"), `{"group":"h"}`).Deliveries[0]
	if headers := whole.Messages[0].Headers; !maps.Equal(headers, messages.Headers{"Note": "one, two", "Empty": ""}) {
		t.Errorf("the headers are %q", headers)
	}
}

func TestSettleAndStopWaitForTheSpool(t *testing.T) {
	t.Parallel()
	const count = 20_000
	s := newSite(t, actors.Config{})
	s.braked(func() { must(t, flood(s.conn, "g", count, 16)) })
	must(t, s.broker.Settle(t.Context()))
	if stored := status(t, s.conn).Messages; stored != count {
		t.Errorf("%d of %d posts have settled", stored, count)
	}
	s.braked(func() { must(t, flood(s.conn, "g", count, 16)) })
	must(t, s.broker.Stop())
	s.start()
	must(t, s.broker.Settle(t.Context()))
	if after := status(t, s.conn); after.Messages != 2*count || after.Resources.LostPosts != 0 {
		t.Errorf("%d of %d posts outlast the stop, and %d are lost", after.Messages, 2*count, after.Resources.LostPosts)
	}
}

// checkAccounted fails unless some posts are lost, and each that is not kept is counted and announced.
func (s *site) checkAccounted(advisories *nats.Subscription, sent int, reason string) {
	must(s.t, s.broker.Settle(s.t.Context()))
	after := status(s.t, s.conn)
	lost := int(after.Resources.LostPosts)
	if lost == 0 || after.Messages+after.DeadLetters+lost != sent {
		s.t.Fatalf("of %d posts, %d wait, %d are dead letters and %d are lost",
			sent, after.Messages, after.DeadLetters, lost)
	}
	for lost != 0 {
		advisory := next[messages.Advisory](s.t, advisories)
		if advisory.Service != "a" || !strings.Contains(advisory.Reason, reason) || advisory.Count > lost {
			s.t.Fatalf("with %d left to announce, the advisory is %+v", lost, advisory)
		}
		lost -= advisory.Count
	}
}

func TestASpoolWithoutRoomCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	const count, size = 500, 100_000
	// The first blocks may leave the spool at any time, so more posts with a reply subject follow than those hold.
	const asked = 200
	usage, err := disk.Usage(t.TempDir())
	must(t, err)
	// The journal has room, and the spool, which keeps half as much again free, has none.
	s := newSite(t, actors.Config{MinFreeBytes: usage.Free / 5 * 4})
	advisories := s.listen(subjects.Advisory(messages.AdvisoryLostPosts, ">"))
	replies := s.listen(s.conn.NewInbox())
	s.braked(func() {
		must(t, flood(s.conn, "g", count, size))
		for range asked {
			must(t, s.conn.PublishRequest(subjects.Post("a"), replies.Subject, make([]byte, size)))
		}
	})
	accepted := 0
	for range asked {
		reply, err := replies.NextMsg(patience)
		must(t, err)
		if reply.Header.Get(messages.HeaderErrorCode) != strconv.Itoa(messages.Busy.Status()) {
			decode[messages.Posted](t, reply, nil)
			accepted++
		}
	}
	if accepted == asked {
		t.Error("no post with a reply subject is refused")
	}
	s.checkAccounted(advisories, count+accepted, "the spool had no room")
}

func TestAFullBrokerAnnouncesWhatItDrops(t *testing.T) {
	t.Parallel()
	const count = 100
	s := newSite(t, actors.Config{MinFreeBytes: 1 << 60})
	advisories := s.listen(subjects.Advisory(messages.AdvisoryLostPosts, ">"))
	must(t, flood(s.conn, "g", count, 16))
	s.checkAccounted(advisories, count, "the broker was full")
}

func TestACrashCountsTheSpoolAndLeavesNothingOfIt(t *testing.T) {
	t.Parallel()
	s := process.Serve(t)
	// The schema makes storing far slower than spooling, on a machine of any speed.
	s.Apply(`{"message_types":{"list":{"schema":{"items":{"pattern":"^x+$"}}}},"services":{"a":{}}}`)
	conn := s.Connect()
	const sent = 12_000
	post := &nats.Msg{
		Subject: subjects.Post("a"), Header: nats.Header{messages.HeaderType: {"list"}},
		Data: []byte("[" + strings.Repeat(`"x",`, 500) + `"xxx"]`),
	}
	for range sent {
		must(t, conn.PublishMsg(post))
	}
	folder := filepath.Join(s.DataDir(), "spool")
	var note struct {
		Heard   int `json:"heard"`
		Waiting int `json:"waiting"`
	}
	// Some have left the spool by then, and the broker goes on storing after the note.
	for deadline := time.Now().Add(patience); note.Heard < sent || note.Waiting > sent-1000; status(t, conn) {
		if time.Now().After(deadline) {
			t.Fatalf("the note is %+v", note)
		}
		if data, err := os.ReadFile(filepath.Join(folder, "count.json")); err == nil {
			must(t, messages.Decode(data, &note))
		}
	}
	s.Kill()
	conn.Close()
	files, err := os.ReadDir(folder)
	must(t, err)
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil || strings.Contains(string(content), "xxx") {
			t.Errorf("%s has bodies (%v)", file.Name(), err)
		}
	}
	s.Start()
	conn = s.Connect()
	after := awaitLosses(t, conn)
	if lost := int(after.Resources.LostPosts); after.Messages+lost > sent {
		t.Errorf("of %d posts, %d are stored, and yet %d count as lost", sent, after.Messages, lost)
	}
	if !strings.Contains(s.Log(), "when their leader ended") {
		t.Error("the log does not tell of the loss")
	}
}

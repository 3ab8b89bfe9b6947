package inbound

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
)

var limits = messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wire returns what sends header lines as they are, which nats.go would not, and gives the message
// as a subscription gets it.
func wire(t *testing.T) func(lines, body string) *nats.Msg {
	relay, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true})
	must(t, err)
	relay.Start()
	t.Cleanup(relay.Shutdown)
	if !relay.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect(relay.ClientURL(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(t, err)
	t.Cleanup(conn.Close)
	arrivals, err := conn.SubscribeSync("in")
	must(t, err)
	must(t, conn.Flush())
	publisher, err := net.Dial("tcp", relay.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = publisher.Close() })
	_, err = fmt.Fprint(publisher, "CONNECT {\"headers\":true,\"verbose\":false}\r\n")
	must(t, err)
	return func(lines, body string) *nats.Msg {
		block := "NATS/1.0\r\n" + lines + "\r\n"
		_, err := fmt.Fprintf(publisher, "HPUB in %d %d\r\n%s%s\r\n", len(block), len(block)+len(body), block, body)
		must(t, err)
		message, err := arrivals.NextMsg(time.Minute)
		must(t, err)
		return message
	}
}

func TestHowAMessageIsAddressed(t *testing.T) {
	send := wire(t)
	byHeader := messages.Source{GroupHeader: "Customer"}
	byPointer := messages.Source{GroupPointer: "/id"}
	for _, c := range []struct {
		route       messages.Source
		lines, body string
		// want is group, type, contract and id, or a part of the refusal.
		want string
	}{
		{want: "|||"},
		{lines: "Parley-Group:g\r\nParley-Type:   t\r\n", want: "g|t||"},
		{lines: "Parley-Group: g\r\nParley-Group: g\r\nparley-group: g\r\n", want: "g|||"},
		{lines: strings.Repeat("Parley-Type: t\r\nParley-Contract: c\r\nNats-Msg-Id: 1\r\n", 2), want: "|t|c|to a 1"},
		{lines: "Parley-Group: g, h\r\n", want: "g, h|||"},
		{lines: "Parley-Group: g\r\nPARLEY-GROUP: h\r\n", want: `Parley-Group is given as both "g" and "h"`},
		{lines: "Parley-Type: t\r\nParley-Type: u\r\n", want: "Parley-Type is given as both"},
		{lines: "Parley-Contract: c\r\nParley-Contract: d\r\n", want: "Parley-Contract is given as both"},
		{lines: "Nats-Msg-Id: 1\r\nNats-Msg-Id: 2\r\n", want: "Nats-Msg-Id is given as both"},
		{lines: "Parley-Timeout: 1s\r\nParley-Timeout: 1s\r\n", want: "|||"},
		{lines: "Parley-Timeout: 1s\r\nParley-Timeout: 2s\r\n", want: "Parley-Timeout is given as both"},
		{route: byHeader, lines: "Customer: 7\r\ncustomer: 7\r\nParley-Group: g\r\nParley-Group: h\r\n", want: "7|||"},
		{route: byHeader, lines: "Customer: 7\r\nCustomer: 8\r\n", want: "Customer is given as both"},

		{lines: "Parley-Group: g\r\nNote: one\ntwo\r\n", want: "line break"},
		{lines: "Note: one\r\ntwo\r\nParley-Group: g\r\n", want: "line break"},
		{lines: "Note: one\n\r\nParley-Group: g\r\n", want: "line break"},
		{lines: "Note: one\n\ntwo\r\nParley-Group: g\r\n", want: "line break"},
		{lines: "Parley-Group: g\r\nNote: nothing follows\n\r\n", want: "g|||"},
		{route: byHeader, lines: "Customer: 7\r\nNote: one\ntwo\r\n", want: "line break"},

		{route: byPointer, body: `{"id":7.0}`, want: "7|||"},
		{route: byPointer, body: `{"note":"cut \ud83d","id":7}`, want: "7|||"},
		{route: byPointer, body: `{"id":7}`, lines: strings.Repeat("Content-Type: application/json\r\n", 2),
			want: "7|||"},
		{route: byPointer, body: `{"id":"\ud83d"}`, want: "lone surrogate"},
		{route: byPointer, body: `{"id":7,}`, want: "not valid JSON at byte 8"},
		{route: byPointer, body: `{"id":7}`, lines: "Content-Type: text/plain\r\n",
			want: `Content-Type is "text/plain"`},
		{route: byPointer, body: `{"ID":7}`, want: "no string or number at /id"},
	} {
		c.route.To = "a"
		reader := Reader{Limits: limits, Catalog: catalog.Empty()}
		in := reader.Read(broker.Caller{Name: messages.FromCall}, &c.route, send(c.lines, c.body))
		op := in.Commit.Ops[0]
		got := strings.Join([]string{op.ToGroup, op.Type, op.Contract, in.Commit.ID}, "|")
		if in.Refusal != nil {
			got = in.Refusal.Message
		}
		if got != c.want && (in.Refusal == nil || !strings.Contains(got, c.want)) {
			t.Errorf("%q with %s gives %q, not %q", c.lines, c.body, got, c.want)
		}
	}
}

func TestAPanicRefusesTheMessageAndKeepsItsBody(t *testing.T) {
	var log bytes.Buffer
	withoutCatalog := Reader{Limits: limits, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	in := withoutCatalog.Read(broker.Caller{}, &messages.Source{To: "a"}, &nats.Msg{Data: []byte("private")})
	if in.Refusal == nil || in.Refusal.Code != messages.Internal || string(in.Commit.Ops[0].Bytes()) != "private" {
		t.Errorf("got %v and the body %q", in.Refusal, in.Commit.Ops[0].Bytes())
	}
	_ = Guard(withoutCatalog.Logger, func() *messages.Error { panic("private") })
	if !strings.Contains(log.String(), "nil pointer") || strings.Contains(log.String(), "private") {
		t.Errorf("the log must have the cause and no body:\n%s", &log)
	}
}

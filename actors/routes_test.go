package actors

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// twoBrokers are shop and hq, on one NATS server. The service orders lives on hq.
type twoBrokers struct {
	*testing.T
	conn *nats.Conn
}

func startBroker(t *testing.T, config Config) *Broker {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	b, err := Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Stop() })
	return b
}

func connectTo(t *testing.T, b *Broker) *nats.Conn {
	t.Helper()
	conn, err := b.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func (w twoBrokers) ask(subject, request string) []byte {
	w.Helper()
	reply, err := w.conn.Request("parley."+subject, []byte(request), time.Minute)
	if err != nil {
		w.Fatalf("%s: %v", subject, err)
	}
	if refusal := reply.Header.Get(messages.HeaderError); refusal != "" {
		w.Fatalf("%s: %s", subject, refusal)
	}
	return reply.Data
}

func (w twoBrokers) receive(subject string) messages.Delivery {
	w.Helper()
	var reply messages.Reply
	if err := messages.Decode(w.ask(subject, `{"wait":"50s"}`), &reply); err != nil || len(reply.Deliveries) != 1 {
		w.Fatalf("%s gave %+v, %v", subject, reply, err)
	}
	return reply.Deliveries[0]
}

func TestADialogCrossesNATSAndOutlastsItsTargetsAbsence(t *testing.T) {
	const catalog = `{"services":{"till":{},"orders":{"brokers":["hq"]}}}`
	// The clock stands, so only the courier's own ticks can send anything again.
	clock := NewManualClock(time.Now())
	shop := startBroker(t, Config{DataDir: t.TempDir(), Broker: "shop", Listen: "127.0.0.1:0", Clock: clock})
	w := twoBrokers{t, connectTo(t, shop)}
	hq := Config{DataDir: t.TempDir(), Broker: "hq", NATS: connectTo(t, shop)}
	away := startBroker(t, hq)
	w.ask("shop.admin.apply", catalog)
	w.ask("hq.admin.apply", catalog)
	if err := away.Stop(); err != nil {
		t.Fatal(err)
	}
	w.ask("shop.api.commit.till", `{"ops":[{"op":"begin","to":"orders"},{"op":"send","body":1}]}`)
	// What is not a packet does no harm.
	if err := w.conn.Publish("parley.shop.route.hq", []byte("hello")); err != nil {
		t.Fatal(err)
	}
	startBroker(t, hq)

	order := w.receive("hq.api.receive.orders")
	if got := order.Messages[0]; got.Dialog != "~d1@shop" || got.From != "till" || string(got.JSON) != "1" {
		t.Fatalf("hq got %+v", got)
	}
	w.ask("hq.api.commit.orders", `{"tx":"`+order.Tx+`","ops":[{"op":"send","handle":"~t1","body":2}]}`)
	if got := w.receive("shop.api.receive.till").Messages[0]; got.Dialog != "~d1@shop" || string(got.JSON) != "2" {
		t.Fatalf("shop got %+v", got)
	}
	if err := shop.Verify(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAForwardedCallIsAnsweredAndEndedInOneCommit(t *testing.T) {
	const catalog = `{"services":{"orders":{"brokers":["hq"]}}}`
	shop := startBroker(t, Config{DataDir: t.TempDir(), Broker: "shop", Listen: "127.0.0.1:0"})
	w := twoBrokers{t, connectTo(t, shop)}
	hq := startBroker(t, Config{DataDir: t.TempDir(), Broker: "hq", NATS: connectTo(t, shop)})
	w.ask("shop.admin.apply", catalog)
	w.ask("hq.admin.apply", catalog)
	answers, err := w.conn.SubscribeSync(w.conn.NewInbox())
	if err != nil {
		t.Fatal(err)
	}
	for _, end := range []string{`{"op":"end"`, `{"op":"end","error":{"code":1,"description":"no"}`} {
		for _, header := range []nats.Header{nil, {messages.HeaderID: {end}}} {
			call := &nats.Msg{Subject: "parley.shop.call.orders", Reply: answers.Subject, Header: header}
			if err := w.conn.PublishMsg(call); err != nil {
				t.Fatal(err)
			}
			order := w.receive("hq.api.receive.orders")
			handle := `"handle":"` + order.Messages[0].Handle + `"`
			ops := `{"op":"send",` + handle + `,"body":2},` + end + `,` + handle + `}`
			w.ask("hq.api.commit.orders", `{"tx":"`+order.Tx+`","ops":[`+ops+`]}`)
			if answer, err := answers.NextMsg(time.Minute); err != nil || string(answer.Data) != "2" {
				t.Fatalf("the call got %+v, %v", answer, err)
			}
		}
	}
	if err := errors.Join(shop.Verify(t.Context()), hq.Verify(t.Context())); err != nil {
		t.Error(err)
	}
}

func TestACostlyBodyOnARouteHoldsUpNoOtherService(t *testing.T) {
	// An array of this type passes after 800,000 steps.
	const levels = 18
	var defs strings.Builder
	for level := range levels {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`, level, level+1)
	}
	schema := fmt.Sprintf(`{"type":"array","$ref":"#/$defs/d0","$defs":{%s"d%d":{}}}`, &defs, levels)
	costly := `"message_types":{"text":{"schema":` + schema + `}}`
	const services = `"services":{"orders":{"brokers":["hq"]},"mail":{"brokers":["hq"]}}`
	shop := startBroker(t, Config{DataDir: t.TempDir(), Broker: "shop", Listen: "127.0.0.1:0"})
	w := twoBrokers{t, connectTo(t, shop)}
	startBroker(t, Config{DataDir: t.TempDir(), Broker: "hq", NATS: connectTo(t, shop)})
	w.ask("shop.admin.apply", "{"+services+"}")
	w.ask("hq.admin.apply", "{"+costly+","+services+"}")
	// Both routes are open after this.
	w.ask("shop.api.commit.till", `{"ops":[{"op":"post","to":"orders"},{"op":"post","to":"mail"}]}`)
	w.receive("hq.api.receive.orders")
	w.receive("hq.api.receive.mail")

	replies, err := w.conn.SubscribeSync("_INBOX.waiting.*")
	for _, service := range []string{"orders", "mail"} {
		subject := "parley.hq.api.receive." + service
		err = errors.Join(err, w.conn.PublishRequest(subject, "_INBOX.waiting."+service, []byte(`{"wait":"50s"}`)))
	}
	if err != nil {
		t.Fatal(err)
	}
	order := `{"op":"post","to":"orders","type":"text","body":["` + strings.Repeat("x", 20_000) + `"]}`
	w.ask("shop.api.commit.till", `{"ops":[`+order+`,{"op":"post","to":"mail"}]}`)
	for _, want := range []string{"mail", "orders"} {
		reply, err := replies.NextMsg(time.Minute)
		if err != nil || reply.Subject != "_INBOX.waiting."+want || !bytes.Contains(reply.Data, []byte(`"till"`)) {
			t.Fatalf("got %.200v, %v; want the message for %s", reply, err, want)
		}
	}
}

func TestABacklogOutlastsATrimAndTheLossOfItsCache(t *testing.T) {
	const catalog = `{"services":{"till":{},"orders":{"brokers":["hq"]}}}`
	hub := startBroker(t, Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0"})
	w := twoBrokers{t, connectTo(t, hub)}
	config := Config{DataDir: t.TempDir(), Broker: "shop", NATS: connectTo(t, hub)}
	shop := startBroker(t, config)
	w.ask("shop.admin.apply", catalog)
	// A large body is stored once, however many items have it.
	large := strings.Repeat("x", 100_000)
	w.ask("shop.api.commit.till", `{"ops":[{"op":"begin","to":"orders","handle":"a"},
		{"op":"begin","to":"orders","handle":"b"},{"op":"send","handles":["a","b"],"body_text":"`+large+`"}]}`)
	w.ask("shop.admin.trim", `{}`)
	w.ask("shop.api.commit.till", `{"ops":[{"op":"end","handle":"a"},{"op":"end","handle":"b"}]}`)
	if err := errors.Join(shop.Stop(), os.RemoveAll(filepath.Join(config.DataDir, "state"))); err != nil {
		t.Fatal(err)
	}
	shop = startBroker(t, config)
	if err := shop.Verify(t.Context()); err != nil {
		t.Error(err)
	}

	startBroker(t, Config{DataDir: t.TempDir(), Broker: "hq", NATS: connectTo(t, hub)})
	w.ask("hq.admin.apply", catalog)
	got := map[string]string{}
	for count := 0; count < 4; {
		delivery := w.receive("hq.api.receive.orders")
		for _, message := range delivery.Messages {
			got[message.Dialog] += strings.Replace(string(message.Bytes()), large, "large ", 1) + message.Type + ";"
			count++
		}
		w.ask("hq.api.commit.orders", `{"tx":"`+delivery.Tx+`"}`)
	}
	const want = "large default;parley/end;"
	if got["~d1@shop"] != want || got["~d2@shop"] != want {
		t.Errorf("hq got %.100q", got)
	}
}

package gateway

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

const benchCatalog = `{
"message_types":{"order":{"schema":{"type":"object","required":["sku"]}},"page":{"validation":"xml"}},
"contracts":{"ordering":{"order":"initiator","page":"any"}},
"services":{"a":{"max_attempts":1},"b":{"contracts":["ordering"]}},
"priorities":[{"local":"a","level":8}],"state":{"min_ttl":"1s"},"sinks":["events.>"]}`

// bench is a gateway's decoding in front of a real engine and broker, with a journal in memory.
// Service a has the dialog h, a key k, a failed dialog, and the transaction 1.1 on group g.
type bench struct {
	*Gateway
	tb      testing.TB
	core    broker.Config
	entries [][]byte
	// refusal is that of the last reply.
	refusal *messages.Error
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time              { return time.Unix(1e9, 0) }
func (stoppedClock) At(time.Time, func()) func() { return func() {} }

func (b *bench) Cursor() persistence.Cursor { return persistence.Cursor{} }

func (b *bench) AppendBatch(_ context.Context, batch *persistence.Batch) error {
	for _, entry := range batch.Entries() {
		b.entries = append(b.entries, []byte(string(entry)))
	}
	return nil
}

func newBench(tb testing.TB) *bench {
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	b := &bench{
		Gateway: &Gateway{Config: Config{Limits: func() messages.Limits { return limits }}},
		tb:      tb,
		core:    broker.Config{Name: "main", Limits: limits, Logger: slog.New(slog.NewTextHandler(tb.Output(), nil))},
	}
	live := broker.New(b.core)
	live.Lead(1)
	b.engine = engine.Start(engine.Config{
		Broker:      live,
		Journal:     b,
		RecordBytes: persistence.MaxMessageBytes,
		Clock:       stoppedClock{},
		Prepare:     b.checkReply,
	})
	tb.Cleanup(func() { b.must(b.engine.Stop()) })
	for _, step := range [][2]string{
		{"admin.apply", benchCatalog},
		{"api.commit.a", `{"ops":[
			{"op":"begin","to":"a","handle":"h","to_group":"g"},{"op":"send","body":1},{"op":"send","body":2},
			{"op":"state","command":"TryAdd","key":"k","value":1,"ttl":"1h"},
			{"op":"begin","to":"nobody"},{"op":"send"}]}`},
		{"api.receive.a", `{"group":"g"}`},
	} {
		if refusal := b.send(step[0], &nats.Msg{Data: []byte(step[1])}); refusal != nil {
			tb.Fatal(refusal)
		}
	}
	return b
}

func (b *bench) must(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatal(err)
	}
}

func (b *bench) checkReply(out *broker.Outgoing) func() {
	data, err := out.Payload.Encode()
	_, raw := out.Payload.(broker.Raw)
	malformed := !raw && !messages.JSON(data).IsValid()
	panicked := strings.Contains(string(data), `{"code":"internal","message":"the broker failed`)
	if err != nil || len(data) > b.Limits().PayloadBytes || malformed || panicked {
		b.tb.Errorf("the broker answers %.300q (%v)", data, err)
	}
	if out.To.ReplyTo == "inbox" {
		b.refusal = out.Refusal
	}
	return func() {}
}

// send takes a subject without the broker's prefix.
func (b *bench) send(subject string, message *nats.Msg) *messages.Error {
	area, rest, _ := strings.Cut(subject, ".")
	b.refusal = nil
	b.must(b.engine.Do(b.tb.Context(), b.decode(area, rest, &broker.Caller{ReplyTo: "inbox"}, message)))
	b.must(b.engine.Settle(b.tb.Context()))
	return b.refusal
}

// checkRebuilds lets all deadlines of a day pass, and compares the live state with the journal's.
func (b *bench) checkRebuilds() {
	var live *broker.Image
	b.must(b.engine.Do(b.tb.Context(), func(core *broker.Broker) { core.Advance(core.Now().Add(24 * time.Hour)) }))
	b.must(b.engine.Settle(b.tb.Context()))
	b.must(b.engine.Do(b.tb.Context(), func(core *broker.Broker) { live = core.Freeze() }))
	record, err := rebuild.Decode(persistence.Record{Entries: b.entries})
	b.must(err)
	rebuilt := broker.New(b.core)
	b.must(rebuilt.Replay(record.Entries))
	want, err := live.Fingerprint()
	b.must(err)
	if got, err := rebuilt.Freeze().Fingerprint(); got != want {
		b.tb.Fatalf("the journal gives %s (%v), but the live state is %s", got, err, want)
	}
}

// survive sends a message twice, since a repeat takes other paths.
func survive(t *testing.T, subject string, message *nats.Msg) {
	b := newBench(t)
	for range 2 {
		stored := len(b.entries)
		if refusal := b.send(subject, message); refusal != nil && (refusal.Message == "" || len(b.entries) != stored) {
			t.Fatalf("the refusal %q must give a cause and change nothing", refusal)
		}
	}
	b.checkRebuilds()
}

func FuzzRequest(f *testing.F) {
	for _, seed := range [][2]string{
		{"api.commit.a", `{"id":"x","tx":"1.1","consume":1,"ops":[` +
			`{"op":"send","handle":"~t1","body_text":"é"},{"op":"set_state","value":{"n":1}},` +
			`{"op":"end","handle":"~t1","error":{"code":1,"description":"d"}}],"next":{"max":2}}`},
		{"api.commit.a", `{"id":"x","seq":2,"ops":[{"op":"begin","to":"b","lifetime":"1m","label":"l","related":"h"},` +
			`{"op":"send","type":"order","body":{"sku":1}},{"op":"send","type":"page","body_text":"<a/>"}]}`},
		{"api.commit.a", `{"ops":[{"op":"timer","handle":"h","after":"1s"},{"op":"move","handle":"h","group":"m"},` +
			`{"op":"send","handles":["h"]},{"op":"post","to":"a","delay":"1s","body_base64":"AA=="},` +
			`{"op":"publish","subject":"events.x","headers":{"A":"b"}}]}`},
		{"api.receive.a", `{"tx":"1.1","max":5,"lock_for":"1s","endpoints":true,"wait":"1s"}`},
		{"api.rollback.a", `{"tx":"1.1","reason":"r","delay":"1s","give_up":true}`},
		{"api.renew.a", `{"tx":"1.1","lock_for":"1.5h"}`},
		{"api.state.a", `{"command":"increment","key":"k","value":9007199254740993,` +
			`"ttl":"30d","min":0,"if_version":2,"secret":true}`},
		{"api.batch.a", `{"requests":[` +
			`{"state":{"command":"GetTTL","key":"k"}},{"receive":{"groups":2}},{"commit":{"tx":"1.1"}},{}]}`},
		{"admin.status", `{}`},
		{"admin.peek", `{"service":"a","group":"g","limit":1,"after":"0/g"}`},
		{"admin.groups", `{"service":"a","limit":1}`},
		{"admin.dialogs", `{"service":"a","after":"1"}`},
		{"admin.unlock", `{"service":"a","group":"g"}`},
		{"admin.skip", `{"service":"a","group":"g"}`},
		{"admin.dead.redrive", `{"all":true}`},
		{"admin.drop", `{"kind":"service","name":"b"}`},
	} {
		f.Add(seed[0], []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, subject string, data []byte) { survive(t, subject, &nats.Msg{Data: data}) })
}

func FuzzInbound(f *testing.F) {
	f.Add(false, "a", messages.HeaderGroup, "g", []byte("\uFEFF{\"n\":1}\r\n"))
	f.Add(false, "b", messages.HeaderType, "page", []byte("<a b='c'>&amp;</a>"))
	f.Add(false, "b", messages.HeaderType, "order", []byte(`{"sku":1e3}`))
	f.Add(false, "a", messages.HeaderContentType, "text/plain; charset=utf-8", []byte("1"))
	f.Add(true, "a", messages.HeaderID, "id", []byte{0xff})
	f.Add(true, "a", messages.HeaderTimeout, "1s", []byte{})
	f.Fuzz(func(t *testing.T, call bool, service, header, value string, data []byte) {
		area := map[bool]string{false: "post.", true: "call."}[call]
		survive(t, area+service, &nats.Msg{Header: nats.Header{header: {value}}, Data: data})
	})
}

func FuzzCatalog(f *testing.F) {
	f.Add([]byte(benchCatalog))
	f.Add([]byte(`{"message_types":{"order":{"schema":{"$defs":{"n":{"multipleOf":0.5}},` +
		`"properties":{"sku":{"anyOf":[{"$ref":"#/$defs/n"},{"pattern":"^a+"}]}}}}}}`))
	f.Add([]byte(`{"services":{"a":{"lifetime":"1h","retry_delay":"1s","on_poison":"fail"}},` +
		`"sources":{"s":{"stream":"S","subjects":["s.*"],"to":"a","group_pointer":"/id"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBench(t)
		if b.send("admin.apply", &nats.Msg{Data: data}) == nil {
			order := &nats.Msg{Header: nats.Header{messages.HeaderType: {"order"}}, Data: []byte(`{"sku":[1.5,"a"]}`)}
			_ = b.send("post.b", order) // Either verdict will do.
		}
		b.checkRebuilds()
	})
}

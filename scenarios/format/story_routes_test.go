package format

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// tellOfRecords leaves a group with records, a queue that a group has paused, and kept trace contexts.
func tellOfRecords(s site) {
	s.ask("admin.apply", `{"services":{"runs":{"max_attempts":1,"on_poison":"pause"}}}`)
	const trace = `"headers":{"traceparent":"parent","tracestate":"state"}`
	s.ask("api.commit.runs", `{"ops":[{"op":"set_state","group":"run","value":1},
		{"op":"append","group":"run","value":"first"},{"op":"append","group":"run","value":"dropped"},
		{"op":"append","group":"run","value":"last"},{"op":"drop_records","group":"run","from":1,"before":2},
		{"op":"timer","group":"run","name":"traced","after":"1d",`+trace+`},
		{"op":"begin","to":"runs","to_group":"culprit","lifetime":"90d"},{"op":"send","body":9,`+trace+`}]}`)
	s.ask("api.rollback.runs", `{"tx":"`+s.receive("runs", `{"group":"culprit"}`)+`","reason":"poison"}`)

	// So many are erased in steps.
	appends := strings.Repeat(`,{"op":"append","group":"long","value":0}`, messages.EraseStep+1)
	s.ask("api.commit.runs", `{"ops":[{"op":"set_state","group":"long","value":1}`+appends+`]}`)
	s.ask("api.commit.runs", `{"ops":[{"op":"set_state","group":"long","value":null}]}`)
}

// tellOfRoutes leaves a dialog with another broker, an answer from it, and a message that waits for it.
func tellOfRoutes(t *testing.T, s site, clock actors.Clock) {
	t.Helper()
	ctx := t.Context()
	config := actors.Config{
		DataDir: t.TempDir(),
		Broker:  "eu",
		NATS:    must(s.Connect()),
		Clock:   clock,
		Logger:  slog.New(slog.DiscardHandler),
	}
	other := must(actors.Start(ctx, config))
	const placed = `{"services":{"till":{"brokers":["main"]},
		"payments":{"brokers":["eu"],"accept":{"services":["till"]}}}}`
	var apply messages.Apply
	check(json.Unmarshal([]byte(placed), &apply))
	must(client.NewAdmin(s.conn, client.WithBroker("eu"), client.WithOneBroker()).Apply(ctx, apply))
	s.ask("admin.apply", placed)

	s.ask("api.commit.till", `{"ops":[{"op":"begin","to":"payments","handle":"crossing","group":"sale"},
		{"op":"send","body":"charge"}]}`)
	payments := client.New(s.conn, "payments", client.WithBroker("eu"))
	held := must(payments.Receive(ctx, messages.Receive{Wait: messages.MaxWait}))[0]
	answer := messages.Op{Kind: messages.OpSend, Handle: held.Messages[0].Handle}
	answer.JSON = messages.JSON(`"charged"`)
	must(payments.Commit(ctx, messages.Commit{Tx: held.Tx, Ops: []messages.Op{answer}}))
	s.ask("api.rollback.till", `{"tx":"`+s.receive("till", `{"wait":"1m"}`)+`","release":true}`)

	check(other.Stop())
	s.ask("api.commit.till", `{"ops":[{"op":"send","handle":"crossing","body":"waits"}]}`)
}

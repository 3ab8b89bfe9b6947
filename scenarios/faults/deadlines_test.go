package faults

import (
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestDeadlinesThatPassWhileDownFireOnce(t *testing.T) {
	t.Parallel()
	server := downPastDeadlines(t, 500*time.Millisecond)
	for _, firstStart := range []bool{true, false} {
		server.Start()
		conn := connect(t, server)
		for _, service := range []string{"shop", "orders"} {
			caller := client.New(conn, service)
			if firstStart {
				consumeLifetimeError(t, caller)
			}
			more, err := caller.Receive(patient(t), messages.Receive{Group: "short"})
			must(t, err)
			if len(more) != 0 {
				t.Errorf("%s was told more than once: %+v", service, more)
			}
		}
		// No command has touched the short key, so only its expiry can have removed it.
		if held := totals(t, conn); held.Keys != 1 || held.Messages != 1 {
			t.Errorf("want only the long key and the long dialog's message, but the broker holds %+v", held)
		}
		for key, want := range map[string]bool{"short": false, "long": true} {
			read := messages.StateCommand{Command: messages.TryGetValue, Key: key}
			got, err := client.New(conn, "shop").State(patient(t), read)
			must(t, err)
			if got.Success != want {
				t.Errorf("key %s is present: %t, want %t", key, got.Success, want)
			}
		}
		conn.Close()
		server.Kill()
	}
}

// downPastDeadlines returns a killed server with two dialogs and two keys. The ones called short
// were alive at the kill, and have run out since. The ones called long have an hour left.
func downPastDeadlines(t *testing.T, short time.Duration) *process.Server {
	t.Helper()
	server := serve(t, messages.Catalog{
		Services: map[string]messages.Service{"shop": {}, "orders": {}},
		State:    &messages.TTLBounds{Min: messages.Duration(time.Millisecond)},
	})
	shop := client.New(connect(t, server), "shop")
	var ops []messages.Op
	spans := map[string]messages.Duration{"short": messages.Duration(short), "long": messages.Duration(time.Hour)}
	for name, span := range spans {
		add := messages.StateCommand{Command: messages.TryAdd, Key: name, Value: messages.JSON("1"), TTL: span}
		ops = append(ops,
			messages.Op{Kind: messages.OpBegin, To: "orders", Group: name, ToGroup: name, Lifetime: &span},
			messages.Op{Kind: messages.OpSend},
			messages.Op{Kind: messages.OpState, StateCommand: add},
		)
	}
	before := time.Now()
	_, err := shop.Commit(patient(t), messages.Commit{Ops: ops})
	must(t, err)
	server.Kill()
	if time.Since(before) >= short {
		// The machine is so busy that the deadlines may have come before the kill.
		return downPastDeadlines(t, 2*short)
	}
	// The real binary has only the real clock.
	time.Sleep(short)
	return server
}

func consumeLifetimeError(t *testing.T, caller *client.Client) {
	t.Helper()
	request := messages.Receive{Group: "short", Max: new(10), Wait: messages.Duration(patience / 2)}
	deliveries, err := caller.Receive(patient(t), request)
	must(t, err)
	if len(deliveries) != 1 || deliveries[0].Messages[0].Type != messages.TypeError {
		t.Fatalf("want %s first, got %+v", messages.TypeError, deliveries)
	}
	var failure messages.DialogError
	must(t, messages.Decode(deliveries[0].Messages[0].JSON, &failure))
	if failure.Code != messages.ErrorLifetime {
		t.Errorf("got error %+v, want code %d", failure, messages.ErrorLifetime)
	}
	for _, message := range deliveries[0].Messages[1:] {
		if message.Type == messages.TypeError {
			t.Errorf("a second error: %s", message.JSON)
		}
	}
	// The side stays open, so that a second firing would have somewhere to go.
	_, err = caller.Commit(patient(t), messages.Commit{Tx: deliveries[0].Tx})
	must(t, err)
}

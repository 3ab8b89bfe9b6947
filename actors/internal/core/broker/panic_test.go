package broker

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scope"
	"github.com/parley/parley/messages"
)

// request returns the reply, as JSON, to a request of the service a.
func request(t *testing.T, b *Broker, text string) string {
	t.Helper()
	var item Item
	if refusal := messages.DecodeRequest([]byte(text), &item.Request); refusal != nil {
		t.Fatal(refusal)
	}
	item.Refusal = item.Validate(b.config.Limits)
	b.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{item}})
	return lastReply(t, b)
}

func lastReply(t *testing.T, b *Broker) string {
	t.Helper()
	reply, err := b.work.Outgoing[len(b.work.Outgoing)-1].Payload.Encode()
	if err != nil || b.Err() != nil {
		t.Fatal(err, b.Err())
	}
	return string(reply)
}

func TestAPanicUndoesItsRequestAndCostsNoState(t *testing.T) {
	for name, panics := range map[string]func(*Broker){
		"in a group": func(b *Broker) {
			b.askAndTransmit(group.Name{Owner: "a", Name: "g"}, &group.Send{Endpoint: 999})
		},
		"in a scope":    func(b *Broker) { b.scopes.Ask("a", &scope.Run{}) },
		"in the broker": func(*Broker) { panic("planted") },
	} {
		t.Run(name, func(t *testing.T) {
			limits := messages.Limits{PayloadBytes: 1 << 20}
			b := New(Config{Name: "main", Limits: limits, Logger: slog.New(slog.DiscardHandler)})
			b.Lead(1)
			b.Advance(time.Unix(1, 0))
			operator := &Caller{Name: "a", ReplyTo: "inbox"}
			apply, _ := DecodeAdmin(messages.VerbApply, []byte(`{"services":{"a":{}}}`))
			b.HandleAdmin(operator, apply)
			request(t, b, `{"commit":{"ops":[{"op":"set_state","group":"g","value":"kept"},
				{"op":"state","command":"TryAdd","key":"k","value":"kept","ttl":"1h"}]}}`)
			position := b.Position()

			b.HandleAdmin(operator, func(*Broker, *Caller) *messages.Error {
				return b.makeEntry(operator.cause(messages.VerbCommit), func() *messages.Error {
					b.askAndTransmit(group.Name{Owner: "a", Name: "g"}, &group.SetState{Value: []byte(`"undone"`)})
					remove := &messages.StateCommand{Command: messages.TryRemove, Key: "k"}
					_, refusal := b.runState(&activeCaller{}, remove, true)
					panics(b)
					return refusal
				}, nil)
			})
			if reply := lastReply(t, b); !strings.Contains(reply, `"code":"internal"`) || b.Position() != position {
				t.Fatalf("got %s at position %d; want internal at %d", reply, b.Position(), position)
			}
			reads := []string{`{"receive":{"group":"g","max":0}}`, `{"state":{"command":"TryGetValue","key":"k"}}`}
			for _, read := range reads {
				if reply := request(t, b, read); !strings.Contains(reply, `"kept"`) {
					t.Errorf("%s got %s", read, reply)
				}
			}
		})
	}
}

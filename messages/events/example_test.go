package events_test

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/scenarios/parleytest"
)

// Every message that was ever queued, as an audit or a projection would read them.
func Example() {
	broker := parleytest.Open(parleytest.Services("mail"))
	defer broker.Close()
	broker.Post("mail", client.Text("welcome", "hello"))

	stored := store.Connect(broker.Admin(), messages.DefaultBroker)
	for entry, err := range replay.New(stored.Reader, stored.Broker).Scan(context.Background(), replay.Query{}) {
		if err != nil {
			panic(err)
		}
		for _, event := range entry.Events {
			if queued := event.GetMessageQueued(); queued != nil && queued.Body != 0 {
				body := entry.Bodies[queued.Body-1]
				fmt.Println(event.Name, events.DialogName(event.Dialog()), queued.Message.Type, string(body))
			}
		}
	}
	// Output: mail ~d1 welcome hello
}

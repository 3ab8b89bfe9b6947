package handler_test

import (
	"fmt"
	"log"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

// A handler that keeps each message's body as the state of its group.
func Example() {
	var turn handler.Turn
	if err := messages.Decode([]byte(`{"turn":1,"group":"a","state":null,"message":{"body":5}}`), &turn); err != nil {
		log.Fatal(err)
	}
	keep := messages.Op{Kind: messages.OpSetState}
	keep.Value = turn.Message.JSON
	answer, err := messages.Encode(handler.Answer{Turn: turn.Turn, Ops: []messages.Op{keep}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(answer))
	// Output: {"turn":1,"ops":[{"op":"set_state","value":5}]}
}

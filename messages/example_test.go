package messages_test

import (
	"errors"
	"fmt"

	"github.com/parley/parley/messages"
)

// A request as any NATS client would send it, and how the broker reads one.
func Example() {
	post := messages.Op{Kind: messages.OpPost, To: "orders", Body: messages.Body{JSON: messages.JSON(`{"sku":"tea"}`)}}
	request, _ := messages.Encode(messages.Commit{Ops: []messages.Op{post}})
	fmt.Println(messages.Subjects(messages.DefaultBroker).API(messages.VerbCommit, "shop"), string(request))

	refusal := messages.DecodeRequest([]byte(`{"ops":[{"op":"post","too":"orders"}]}`), &messages.Commit{})
	fmt.Println(errors.Is(refusal, messages.BadRequest), refusal.Path, refusal.Message)
	// Output:
	// parley.main.api.commit.shop {"ops":[{"op":"post","to":"orders","body":{"sku":"tea"}}]}
	// true /ops/0/too unknown field "too"; did you mean "to"?
}

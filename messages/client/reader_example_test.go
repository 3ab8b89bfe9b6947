package client_test

import (
	"context"
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// One invoice by its name, and all that are unpaid by an index.
func ExampleStates() {
	type Invoice struct {
		Cents int  `json:"cents"`
		Paid  bool `json:"paid"`
	}
	services := map[string]messages.Service{"invoices": {Indexes: map[string]string{"paid": "/paid"}}}
	broker := parleytest.Open(messages.Catalog{Services: services})
	defer broker.Close()
	broker.Do("invoices", func(ops *client.Ops) {
		ops.SetState(Invoice{Cents: 100}, client.Group("a"))
		ops.SetState(Invoice{Cents: 200, Paid: true}, client.Group("b"))
		ops.SetState(Invoice{Cents: 300}, client.Group("c"))
	})

	ctx := context.Background()
	invoices := client.StatesOf[Invoice](client.NewReader(broker.Connect(), "invoices"))
	one, found, err := invoices.Get(ctx, "b")
	fmt.Println(one.State, found, err)
	for invoice, err := range invoices.List(ctx, client.Where("paid", false)) {
		fmt.Println(invoice.Group, invoice.State.Cents, err)
	}
	// Output:
	// {200 true} true <nil>
	// a 100 <nil>
	// c 300 <nil>
}

// One post to a topic reaches each subscriber.
func ExampleOps_Post() {
	catalog := parleytest.Services("mail", "audit")
	catalog.Topics = map[string]messages.Topic{"placed": {To: []string{"mail", "audit"}}}
	broker := parleytest.Open(catalog)
	defer broker.Close()

	broker.Do("shop", func(ops *client.Ops) { ops.Post("placed", client.Text("order", "tea")) })
	fmt.Println(*broker.Receive("mail")[0].Text, *broker.Receive("audit")[0].Text)
	// Output: tea tea
}

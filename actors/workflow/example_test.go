package workflow_test

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

type Bid struct {
	Bidder string
	Amount int
}

var (
	Placed = client.Type[Bid]("placed")
	Won    = client.Type[Bid]("won")
)

// auction is the actor of one lot. Its durable state is the best bid.
type auction struct{ *workflow.Turn[Bid] }

func (a auction) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case Bid:
		if message.Amount > a.State.Amount {
			a.State = message
			a.SetTimer("hammer", time.Minute)
		}
	case workflow.Timer:
		a.Post("billing", Won.New(a.State))
		a.ClearState()
	}
}

// An auction that closes a minute after its best bid, whatever restarts in between.
func Example() {
	auctions := workflow.New(workflow.Config[Bid]{
		System:   actor.NewActorSystem(),
		Producer: func(turn *workflow.Turn[Bid]) actor.Actor { return auction{turn} },
	})
	workflow.Accept(auctions, Placed)
	auctions.AcceptTimers("hammer")
	// In production: auctions.Serve(ctx, client.New(conn, "auctions"))

	broker := parleytest.Open(parleytest.Services("auctions", "billing"))
	defer broker.Close()
	workers := parleytest.Workers{"auctions": auctions}
	for _, bid := range []Bid{{"a", 10}, {"b", 30}, {"c", 20}} {
		broker.Post("auctions", Placed.New(bid), client.ToGroup("lot-1"))
	}
	broker.Drain(workers)
	auctions.Close()
	broker.Restart()
	broker.Advance(time.Minute)
	broker.Drain(workers)
	auctions.Close()
	fmt.Println(string(broker.Receive("billing")[0].JSON))
	// Output: {"Bidder":"b","Amount":30}
}

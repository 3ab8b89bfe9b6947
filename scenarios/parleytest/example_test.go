package parleytest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// A reminder that is due in 30 days, across a restart. A test would call [parleytest.Start].
func Example() {
	SignedUp := client.Type[string]("signed-up")
	trials := worker.New[string]()
	worker.On(trials, SignedUp, func(_ context.Context, t *worker.Turn[string], plan string) error {
		t.State = plan
		t.SetTimer("over", 30*24*time.Hour)
		return nil
	})
	trials.OnTimer("over", func(_ context.Context, t *worker.Turn[string]) error {
		t.Post("mail", client.Text("reminder", t.State+" ended on "+t.Now().Format(time.DateOnly)))
		return nil
	})
	workers := parleytest.Workers{"trials": trials}

	broker := parleytest.Open(parleytest.Services("trials", "mail"))
	defer broker.Close()
	broker.Post("trials", SignedUp.New("gold"), client.ToGroup("customer-7"))
	broker.Drain(workers)
	broker.Restart()
	fmt.Println(parleytest.State[string](broker, "trials", "customer-7"))

	broker.Advance(29 * 24 * time.Hour)
	fmt.Println(broker.Drain(workers))
	broker.Advance(24 * time.Hour)
	fmt.Println(broker.Drain(workers), *broker.Receive("mail")[0].Text)
	// Output:
	// gold
	// 0
	// 1 gold ended on 2030-01-31
}

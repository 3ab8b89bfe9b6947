package durable_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/parleytest"
)

// A trial sends its reminder after a week, even if the first attempt fails.
func Example() {
	trial := durable.New(func(run *durable.Run, user string) (string, error) {
		if err := durable.Sleep(run, "trial", 7*24*time.Hour).Wait(); err != nil {
			return "", err
		}
		return durable.Step(run, "remind", func(_ context.Context, attempt *durable.Attempt) (string, error) {
			fmt.Println("attempt", attempt.Number, "on", attempt.Now().Format(time.DateTime))
			if attempt.Number == 1 {
				return "", errors.New("the mail server is down")
			}
			return "reminded " + user, nil
		})
	}, durable.Config{})
	defer trial.Close()

	broker := parleytest.Open(parleytest.Services("trials"))
	defer broker.Close()
	const Trials = durable.Service[string, string]("trials")
	broker.Post("trials", Trials.StartMessage("u7"), client.ToGroup("trial-u7"))
	broker.RunFor(7*24*time.Hour+time.Second, parleytest.Workers{"trials": trial})
	state := parleytest.State[runs.State](broker, "trials", "trial-u7")
	fmt.Println(state.Status, state.Result)
	// Output:
	// attempt 1 on 2030-01-08 12:00:00
	// attempt 2 on 2030-01-08 12:00:01
	// done "reminded u7"
}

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

// Each page is counted by a run of another function, all at once.
func ExampleAll() {
	const Pages = durable.Service[string, int]("pages")
	pages := durable.New(func(_ *durable.Run, page string) (int, error) { return len(page), nil }, durable.Config{})
	defer pages.Close()
	books := durable.New(func(run *durable.Run, book []string) ([]int, error) {
		var calls []*durable.Future[int]
		for _, page := range book {
			calls = append(calls, Pages.Call(run, "count", page, durable.Timeout(time.Hour)))
		}
		return durable.All(calls...)
	}, durable.Config{})
	defer books.Close()

	broker := parleytest.Open(parleytest.Services("books", "pages"))
	defer broker.Close()
	const Books = durable.Service[[]string, []int]("books")
	broker.Post("books", Books.StartMessage([]string{"one", "three"}), client.ToGroup("b"))
	broker.Drain(parleytest.Workers{"books": books, "pages": pages})
	fmt.Println(parleytest.State[runs.State](broker, "books", "b").Result)
	// Output: [3,5]
}

// A subscription bills every 30 days until it is cancelled, and its run stays the same size.
func ExampleLoop() {
	bill := func(_ context.Context, attempt *durable.Attempt) error {
		_, err := fmt.Println("billed on", attempt.Now().Format(time.DateOnly))
		return err
	}
	subscription := durable.New(func(run *durable.Run, _ struct{}) (int, error) {
		return durable.Loop(run, "months", 0, func(billed int) (next int, again bool, err error) {
			if err := durable.Do(run, "bill", bill); err != nil {
				return billed, false, err
			}
			return billed + 1, true, durable.Sleep(run, "month", 30*24*time.Hour).Wait()
		})
	}, durable.Config{})
	defer subscription.Close()

	broker := parleytest.Open(parleytest.Services("subscriptions"))
	defer broker.Close()
	workers := parleytest.Workers{"subscriptions": subscription}
	broker.Post("subscriptions", client.Content{Type: runs.TypeStart}, client.ToGroup("u7"))
	broker.RunFor(45*24*time.Hour, workers)
	broker.Post("subscriptions", client.Content{Type: runs.TypeCancel}, client.ToGroup("u7"))
	broker.Drain(workers)
	fmt.Println(parleytest.State[runs.State](broker, "subscriptions", "u7").Status)
	// Output:
	// billed on 2030-01-01
	// billed on 2030-01-31
	// cancelled
}

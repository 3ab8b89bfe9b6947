package spread

import (
	"context"
	"testing"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

func TestDurableFunctionsRunAcrossBrokers(t *testing.T) {
	const (
		accounts = durable.Service[string, string]("accounts")
		ledger   = durable.Service[string, string]("ledger")
	)
	f := newFleet(t)
	opening := durable.New(func(run *durable.Run, name string) (string, error) {
		return ledger.Call(run, "book", name).Get()
	}, durable.Config{})
	booking := durable.New(func(_ *durable.Run, name string) (string, error) {
		return "booked " + name, nil
	}, durable.Config{})
	asAccounts := f.client("accounts", "edge")
	asLedger := f.client("ledger", "b1")
	f.work(func(ctx context.Context) error { return opening.Serve(ctx, asAccounts, quiet) })
	f.work(func(ctx context.Context) error { return booking.Serve(ctx, asLedger, quiet) })

	for _, name := range named(6) {
		result, err := accounts.Run(f.ctx, f.client("shop", "edge"), name, name)
		if err != nil || result != "booked "+name {
			t.Fatalf("the run %s gives %q, %v", name, result, err)
		}
		state, steps, found, err := durable.Inspect(f.ctx, f.reader("accounts", "b1"), name)
		if err != nil || !found || state.Status != runs.Done || len(steps) == 0 {
			t.Errorf("the run %s reads as %+v with %+v, %v", name, state, steps, err)
		}
		query := messages.RecordsQuery{Service: "accounts", ReadRecords: messages.ReadRecords{Group: name}}
		for _, list := range []func() (*messages.Records, error){
			func() (*messages.Records, error) { return f.admin("edge").Records(f.ctx, query) },
			func() (*messages.Records, error) { return f.reader("accounts", "b2").Records(f.ctx, query.ReadRecords) },
		} {
			if got, err := list(); err != nil || len(got.Records) == 0 {
				t.Errorf("the records of %s are %+v, %v", name, got, err)
			}
		}
	}
}

// Each broker gives its run the same name. None may get the result of another, or push it out of memory.
func TestRunsWithOneGeneratedNameStayApart(t *testing.T) {
	const goOn = client.Type[bool]("go")
	f := newFleetOf(t, catalog+"  web: {}", three...)
	waiting := make(chan struct{}, 10)
	echo := durable.New(func(run *durable.Run, input string) (string, error) {
		signal := durable.Receive(run, goOn)
		waiting <- struct{}{}
		_, err := signal.Get()
		return input, err
	}, durable.Config{})
	accounts := f.client("accounts", "b1")
	f.work(func(ctx context.Context) error { return echo.Serve(ctx, accounts, quiet) })
	for _, broker := range three {
		f.do(f.client("web", broker), func(ops *client.Ops) {
			ops.Begin("accounts", client.Handle("run")).Send(client.Type[string](runs.TypeStart).New(broker))
		})
		await(f, waiting)
		f.awaitDepth("accounts", 0, broker)
	}
	for _, broker := range three {
		web := f.client("web", broker)
		f.do(web, func(ops *client.Ops) { ops.On("run").Send(goOn.New(true)) })
		if got := f.receive(web, messages.Receive{}).Messages[0].Bytes(); string(got) != `"`+broker+`"` {
			t.Errorf("the run at %s returns %s", broker, got)
		}
	}
	if replays := len(waiting); replays > 0 {
		t.Errorf("the function was replayed %d times", replays)
	}
}

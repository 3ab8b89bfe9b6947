package spread

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// committing returns a handler that tells each group whose turn has been committed.
func committing() (worker.Handler, <-chan string) {
	committed := make(chan string, 1000)
	return worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		group := tx.Group()
		tx.After(func(_ uint64, err error) {
			if err == nil {
				committed <- group
			}
		})
		return nil
	}), committed
}

func (f *fleet) expectTurns(committed <-chan string, groups ...string) {
	f.t.Helper()
	var got []string
	for range groups {
		got = append(got, await(f, committed))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(groups))) {
		f.t.Errorf("the turns were in %v; want %v", got, groups)
	}
}

func TestAWorkerServesEveryBrokerOfItsService(t *testing.T) {
	for name, serve := range map[string]func(context.Context, *client.Client, worker.Handler, ...worker.Option) error{
		"waiting": worker.Serve, "on activation": worker.ServeOnActivation,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			handler, committed := committing()
			accounts := f.client("accounts", "edge")
			f.work(func(ctx context.Context) error { return serve(ctx, accounts, handler, quiet) })
			f.postTo(named(30)...)
			f.expectTurns(committed, named(30)...)
		})
	}
}

func TestAHandlerDoesNotChange(t *testing.T) {
	f := newFleet(t)
	type account struct{ Count int }
	accounts := worker.New[account]()
	accounts.OnMessage("pay", func(_ context.Context, turn *worker.Turn[account]) error {
		turn.State.Count++
		turn.Begin("ledger").Send(client.Text("book", turn.Group()))
		return nil
	})
	accounts.OnMessage("booked", func(_ context.Context, turn *worker.Turn[account]) error {
		turn.Origin().Send(client.Type[int]("paid").New(turn.State.Count)).End()
		return nil
	})
	ledger := worker.New[struct{}]()
	ledger.OnOther(func(_ context.Context, turn *worker.Turn[struct{}]) error {
		turn.Reply(client.Text("booked", "")).End()
		return nil
	})
	asAccounts := f.client("accounts", "b3")
	asLedger := f.client("ledger", "edge")
	f.work(func(ctx context.Context) error { return accounts.Serve(ctx, asAccounts, quiet) })
	f.work(func(ctx context.Context) error { return ledger.Serve(ctx, asLedger, quiet) })
	for i, entry := range []string{"edge", "b1"} {
		for _, group := range named(6) {
			call := client.Call{To: "accounts", ToGroup: group, Content: client.Text("pay", "")}
			answer, err := f.client("web", entry).Call(f.ctx, call)
			f.must(err)
			if count, _ := client.Type[int]("paid").Read(answer); count != i+1 {
				t.Errorf("through %s, %s has counted %s", entry, group, answer.Bytes())
			}
		}
	}
}

func TestMaxReadersHoldsOverAllBrokers(t *testing.T) {
	const readers = 2
	f := newFleet(t)
	f.postTo(named(60)...)
	f.awaitDepth("accounts", 60, three...)
	var running, excess atomic.Int32
	ledger := f.reader("ledger", "b2")
	handler := worker.HandlerFunc(func(ctx context.Context, _ *worker.Tx) error {
		defer running.Add(-1)
		if running.Add(1) > readers {
			excess.Add(1)
		}
		// A round trip gives other turns the time to start.
		_, err := ledger.Group(ctx, messages.ReadGroup{Group: "any"})
		return err
	})
	turns, err := worker.Drain(f.ctx, f.client("accounts", "b1"), handler, worker.MaxReaders(readers), quiet)
	f.must(err)
	if turns != 60 || excess.Load() != 0 {
		t.Errorf("of %d turns, %d began while %d others ran", turns, excess.Load(), readers)
	}
	f.awaitDepth("accounts", 0, three...)
}

func TestABrokerThatIsAwayHoldsUpNoOther(t *testing.T) {
	f := newFleet(t)
	f.stop("b1")
	handler, committed := committing()
	accounts := f.client("accounts", "b1", client.WithFallbacks("b3"))
	f.work(func(ctx context.Context) error {
		return worker.Serve(ctx, accounts, handler, worker.MaxReaders(1), quiet)
	})
	present := slices.Concat(namedOn("b2", 5), namedOn("b3", 5))
	f.postTo(slices.Concat(namedOn("b1", 5), present)...)
	f.expectTurns(committed, present...)
	f.start("b1")
	f.expectTurns(committed, namedOn("b1", 5)...)
}

func TestAWorkerFollowsTheCatalog(t *testing.T) {
	f := newFleetOf(t, "services: {shop: {}, accounts: {brokers: [b1]}}", "edge", "b1", "b2", "b3")
	handler, committed := committing()
	accounts := f.client("accounts", "b1")
	f.work(func(ctx context.Context) error { return worker.Serve(ctx, accounts, handler, quiet) })
	f.postTo("first")
	f.expectTurns(committed, "first")
	f.settle()

	f.apply("services: {accounts: {brokers: [b1, b2, b3]}}", "b3", "b2", "b1", "edge")
	f.postTo(named(12)...)
	f.expectTurns(committed, named(12)...)
}

// Brokers count their transactions alike, so a bare token would name another's.
func TestATurnsTokenAndHandleWorkWithTheWorkersClient(t *testing.T) {
	f := newFleet(t)
	shop, accounts := f.client("shop", "edge"), f.client("accounts", "b1")
	group := namedOn("b3", 1)[0]
	f.do(shop, func(ops *client.Ops) { ops.Begin("accounts", client.ToGroup(group)).Send(client.Text("", "")) })
	handles := make(chan string, 1)
	handler := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		if err := accounts.Renew(ctx, messages.Renew{Tx: tx.Delivery.Tx}); err != nil {
			t.Errorf("renew: %v", err)
		}
		handles <- client.JoinName(tx.Delivery.Messages[0].Handle, tx.Broker())
		return nil
	})
	f.work(func(ctx context.Context) error { return worker.Serve(ctx, accounts, handler, quiet) })
	handle := await(f, handles)
	f.do(accounts, func(ops *client.Ops) { ops.On(handle).Send(client.Text("", "later")) })
	if got := f.receive(shop, messages.Receive{}).Messages[0].Bytes(); string(got) != "later" {
		t.Errorf("the shop got %q", got)
	}
}

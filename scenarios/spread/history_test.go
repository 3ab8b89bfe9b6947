package spread

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// order has the shop, at edge, ask an account at b3, which asks the ledger at b2.
func (f *fleet) order() (dialog, account string) {
	f.t.Helper()
	account = namedOn("b3", 1)[0]
	begun := f.do(f.client("shop", "edge"), func(ops *client.Ops) {
		ops.Begin("accounts", client.Group("order"), client.ToGroup(account)).Send(client.Text("pay", "5"))
	})
	f.turn("accounts", func(ops *client.Ops, _ string) {
		ops.Begin("ledger", client.ToGroup("book")).Send(client.Text("book", "5"))
	})
	return begun.Results[0].Dialog, account
}

// turn consumes a service's next message, whose handle it gives to build.
func (f *fleet) turn(service string, build func(ops *client.Ops, handle string)) {
	f.t.Helper()
	c := f.client(service, "edge")
	delivery := f.receive(c, messages.Receive{})
	_, err := c.Consume(f.ctx, delivery, func(ops *client.Ops) { build(ops, delivery.Messages[0].Handle) })
	f.must(err)
}

func (f *fleet) expectWhy(entry, service, group string, want ...string) {
	f.t.Helper()
	explanation, err := replay.Why(f.ctx, f.admin(entry, client.WithoutWaiting()), service, group)
	f.must(err)
	var got []string
	for _, finding := range explanation.Findings {
		got = append(got, strings.TrimSpace(fmt.Sprint(finding.Broker, " ", finding.Service, " ", finding.Obstacle)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("%s\n%+v", diff, explanation.Findings)
	}
}

func TestWhyFollowsDialogsAcrossBrokers(t *testing.T) {
	f := newFleet(t)
	f.order()
	ledger := f.client("ledger", "b2")
	f.must(ledger.Rollback(f.ctx, messages.Rollback{Tx: f.receive(ledger, messages.Receive{}).Tx, Reason: "closed"}))
	f.settle()
	f.expectWhy("edge", "shop", "order", "shop waits_for_peer", "b3 accounts waits_for_peer", "b2 ledger parked")
	f.expectWhy("b2", "shop", "order", "edge shop waits_for_peer", "b3 accounts waits_for_peer", "ledger parked")
}

func TestWhyTellsOfARouteThatIsHeldUp(t *testing.T) {
	f := newFleet(t)
	f.stop("b2")
	f.order()
	f.settle("edge")
	f.expectWhy("edge", "shop", "order", "shop waits_for_peer", "b3 accounts waits_for_route", "b3 accounts elsewhere")
}

func (f *fleet) history(ctx context.Context, broker string) (*replay.History, error) {
	admin := f.admin(broker, client.WithoutWaiting())
	if _, err := admin.Extent(ctx, messages.StoreQuery{}); err != nil {
		return nil, err
	}
	history := replay.New(store.Connect(admin, broker).Reader, broker)
	f.t.Cleanup(history.Close)
	return history, nil
}

// arrows traces a dialog, and returns what was sent and what arrived, each with its broker.
func (f *fleet) arrows(entry, dialog string) (*replay.Trace, []string) {
	f.t.Helper()
	history, err := f.history(f.ctx, entry)
	f.must(err)
	trace, err := history.Trace(f.ctx, replay.TraceQuery{Dialog: dialog, Elsewhere: f.history})
	f.must(err)
	var arrows []string
	for _, step := range trace.Steps {
		switch {
		case step.Fact.Kind == replay.Routed:
			arrows = append(arrows, fmt.Sprintf("%s sends %s", step.Broker, step.Fact.Type))
		case step.From != "":
			arrows = append(arrows, fmt.Sprintf("%s: %s to %s, %s", step.Broker, step.From, step.To, step.Fact.Type))
		}
	}
	return trace, arrows
}

func TestTraceFollowsADialogAcrossBrokers(t *testing.T) {
	f := newFleet(t)
	// This comes first, so that the brokers' own numbers for a dialog differ, and must not show.
	f.postTo(namedOn("b3", 2)[1])
	f.turn("accounts", func(*client.Ops, string) {})
	dialog, account := f.order()
	f.turn("ledger", func(ops *client.Ops, handle string) { ops.On(handle).Send(client.Text("booked", "")) })
	withShop := messages.DialogsQuery{Service: "accounts", Group: account, Peer: "shop"}
	sides, err := f.admin("edge").Dialogs(f.ctx, withShop)
	f.must(err)
	f.turn("accounts", func(ops *client.Ops, _ string) {
		ops.On(sides.Endpoints[0].Handle).Send(client.Text("paid", ""))
	})
	f.turn("shop", func(*client.Ops, string) {})

	want := []string{
		"edge sends pay", "b3: shop to accounts, pay", "b3 sends book", "b2: accounts to ledger, book",
		"b2 sends booked", "b3: ledger to accounts, booked", "b3 sends paid", "edge: accounts to shop, paid",
	}
	for _, entry := range []string{"edge", "b3", "b1"} {
		trace, got := f.arrows(entry, dialog)
		if diff := cmp.Diff(want, got); diff != "" || len(trace.Unreached) > 0 || len(trace.Open) != 2 {
			t.Errorf("from %s, %v are open and %v unreached:\n%s", entry, trace.Open, trace.Unreached, diff)
		}
	}

	f.stop("b2")
	trace, got := f.arrows("edge", dialog)
	if len(trace.Unreached) != 1 || trace.Unreached[0].Broker != "b2" || !slices.Contains(got, "b3 sends paid") {
		t.Errorf("without b2, %v are unreached, and the arrows are %q", trace.Unreached, got)
	}
}

func TestTraceFollowsAPost(t *testing.T) {
	f := newFleet(t)
	posted := f.do(f.client("shop", "edge"), func(ops *client.Ops) { ops.Post("ledger", client.Text("note", "")) })
	f.turn("ledger", func(ops *client.Ops, _ string) { ops.Post("shop", client.Text("noted", "")) })
	f.turn("shop", func(*client.Ops, string) {})
	trace, got := f.arrows("edge", posted.Results[0].Dialog)
	want := []string{"edge sends note", "b2: shop to ledger, note", "b2 sends noted", "edge: ledger to shop, noted"}
	if diff := cmp.Diff(want, got); diff != "" || len(trace.Open) != 0 {
		t.Errorf("%v are open:\n%s", trace.Open, diff)
	}
}

package spread

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var allAccounts = messages.GroupFilter{Service: "accounts", All: true}

// park fails a message in each of these groups of accounts.
func (f *fleet) park(groups ...string) {
	f.t.Helper()
	f.postTo(groups...)
	f.awaitDepth("accounts", len(groups), three...)
	failing := worker.HandlerFunc(func(context.Context, *worker.Tx) error { return errors.New("no such account") })
	_, err := worker.Drain(f.ctx, f.client("accounts", "edge"), failing, quiet)
	f.must(err)
}

// affecting returns a check of a command's outcome.
func (f *fleet) affecting(want int) func(*messages.Affected, error) {
	return func(affected *messages.Affected, err error) {
		f.t.Helper()
		f.must(err)
		if affected.Count != want {
			f.t.Errorf("the command has affected %d; want %d", affected.Count, want)
		}
	}
}

func TestCommandsReachEveryBrokerOfAService(t *testing.T) {
	f := newFleet(t)
	admin := f.admin("edge")
	f.park(named(12)...)
	var peeked []string
	query := messages.PeekQuery{Service: "accounts", Page: messages.Page{Limit: 5}}
	for page, err := range client.Pages(f.ctx, admin.Peek, query) {
		f.must(err)
		for _, group := range page.Groups {
			peeked = append(peeked, group.Group)
		}
	}
	slices.Sort(peeked)
	if !slices.Equal(peeked, named(12)) {
		t.Errorf("peek shows %v", peeked)
	}

	one := messages.GroupFilter{Service: "accounts", Group: namedOn("b3", 1)[0]}
	f.affecting(1)(admin.Skip(f.ctx, messages.Skip{GroupFilter: one}))
	skipped := 0
	inSteps := messages.Skip{GroupFilter: allAccounts, Page: messages.Page{Limit: 2}}
	for step, err := range client.Pages(f.ctx, admin.Skip, inSteps) {
		f.must(err)
		skipped += step.Count
	}
	if skipped != 11 {
		t.Errorf("%d were skipped in steps", skipped)
	}

	ofAccounts := messages.DeadFilter{Service: "accounts"}
	letters, err := admin.DeadLetters(f.ctx, messages.DeadQuery{DeadFilter: ofAccounts})
	f.must(err)
	for _, listed := range letters.DeadLetters {
		letter, err := admin.At(listed.Broker).DeadLetter(f.ctx, listed.ID)
		f.must(err)
		if string(letter.Bytes()) != listed.Group {
			t.Errorf("the letter %d of %s has %q", listed.ID, listed.Broker, letter.Bytes())
		}
	}
	f.affecting(12)(&messages.Affected{Count: len(letters.DeadLetters)}, nil)

	_, err = admin.Pause(f.ctx, messages.Pause{Service: "accounts"})
	f.must(err)
	redrive := messages.DeadRedrive{DeadSelection: messages.DeadSelection{DeadFilter: ofAccounts}}
	f.affecting(12)(admin.Redrive(f.ctx, redrive))
	handler, _ := committing()
	for _, want := range []int{0, 12} {
		turns, err := worker.Drain(f.ctx, f.client("accounts", "b1"), handler, quiet)
		if err != nil || turns != want {
			t.Errorf("a drain gives %d turns and %v; want %d", turns, err, want)
		}
		_, err = admin.Resume(f.ctx, messages.Resume{GroupFilter: messages.GroupFilter{Service: "accounts"}})
		f.must(err)
	}
}

func TestACommandTellsWhichBrokerItMissed(t *testing.T) {
	f := newFleet(t)
	f.park(slices.Concat(namedOn("b1", 2), namedOn("b2", 3), namedOn("b3", 4))...)
	f.stop("b2")
	admin := f.admin("b1", client.WithoutWaiting())
	affected, err := admin.Resume(f.ctx, messages.Resume{GroupFilter: allAccounts})
	blamed, _ := errors.AsType[*client.BrokerError](err)
	if blamed == nil || blamed.Broker != "b2" || blamed.Elsewhere != 6 || affected.Count != 6 {
		t.Errorf("it gives %+v and %v", affected, err)
	}
	f.start("b2")
	f.affecting(3)(admin.Resume(f.ctx, messages.Resume{GroupFilter: allAccounts}))
}

func TestADialogIsEndedWhereverItsSideIs(t *testing.T) {
	f := newFleet(t)
	shop := f.client("shop", "edge")
	admin := f.admin("b1")
	for _, group := range named(6) {
		f.do(shop, func(ops *client.Ops) {
			ops.Begin("accounts", client.Handle(group), client.ToGroup(group)).Send(client.Text("", ""))
		})
	}
	f.awaitDepth("accounts", 6, three...)
	sides, err := admin.Dialogs(f.ctx, messages.DialogsQuery{Service: "accounts"})
	f.must(err)
	if len(sides.Endpoints) != 6 {
		t.Fatalf("the sides are %+v", sides.Endpoints)
	}
	for _, side := range sides.Endpoints {
		end := messages.EndDialogs{DialogsQuery: messages.DialogsQuery{Service: "accounts", Dialog: side.Dialog}}
		f.affecting(1)(admin.End(f.ctx, end))
		if got := f.receive(shop, messages.Receive{Handle: side.Group}).Messages[0]; got.Dialog != side.Dialog {
			t.Errorf("the end of %s arrives on %s", side.Dialog, got.Dialog)
		}
	}
}

func TestAScheduleIsFiredWhereItRuns(t *testing.T) {
	const scheduled = catalog + "schedules: {nightly: {every: 24h, broker: b3, to: ledger}}"
	f := newFleetOf(t, scheduled, "b2", "b3")
	f.affecting(1)(f.admin("b2").FireSchedule(f.ctx, messages.ScheduleFire{Name: "nightly"}))
	f.awaitDepth("ledger", 1, "b2")
}

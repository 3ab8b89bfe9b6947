package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// business is the example on a test broker, with a gateway that enforces its limits.
type business struct {
	*parleytest.Broker
	t       *testing.T
	workers parleytest.Workers

	mutex sync.Mutex
	// requests has the times of those that the gateway took, and running counts them, by merchant.
	requests  map[string][]time.Time
	running   map[string]int
	throttled int
	receipts  map[string][]receipt
}

func open(t *testing.T, catalogs ...messages.Catalog) *business {
	t.Parallel()
	catalogs = slices.Insert(catalogs, 0, parleytest.CatalogFile(t, "catalog.yaml"))
	b := &business{
		Broker: parleytest.Start(t, catalogs...), t: t,
		requests: map[string][]time.Time{}, running: map[string]int{}, receipts: map[string][]receipt{},
	}
	b.workers = services(b.Reader("subscriptions"), b.charge, func(service string, r receipt) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.receipts[service] = append(b.receipts[service], r)
	})
	return b
}

func (b *business) charge(ctx context.Context, key string, charge plan) error {
	if !b.admit(charge.Merchant) {
		return errors.New("too many requests")
	}
	// A request takes a while, so that those of several readers overlap.
	time.Sleep(time.Millisecond)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.running[charge.Merchant]--
	return pretendGateway(ctx, key, charge)
}

func (b *business) admit(merchant string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	earlier := b.requests[merchant]
	if b.running[merchant] == 2 || len(earlier) >= 5 && b.Now().Sub(earlier[len(earlier)-5]) < time.Second {
		b.throttled++
		return false
	}
	b.requests[merchant] = append(earlier, b.Now())
	b.running[merchant]++
	return true
}

func (b *business) subscribe(customer, merchant, card string) {
	b.Post("subscriptions", subscribed.New(plan{Merchant: merchant, Card: card, Cents: 900}), client.ToGroup(customer))
}

// subscribeCrowd gives the merchant "big" more customers than a turn bills, and "small" five.
func (b *business) subscribeCrowd() {
	b.Do("web", func(ops *client.Ops) {
		for i := range 120 {
			ops.Post("subscriptions", subscribed.New(plan{Merchant: "big"}), client.ToGroup(fmt.Sprint("big-", i)))
		}
		for i := range 5 {
			ops.Post("subscriptions", subscribed.New(plan{Merchant: "small"}), client.ToGroup(fmt.Sprint("small-", i)))
		}
	})
}

func (b *business) runUntil(utc string) {
	b.t.Helper()
	moment, err := time.Parse(time.DateTime, utc)
	if err != nil {
		b.t.Fatal(err)
	}
	b.RunUntil(moment, b.workers, worker.MaxReaders(16))
}

func (b *business) standing(customer string) standing {
	return parleytest.State[subscription](b.Broker, "subscriptions", customer).Standing
}

func (b *business) pastDue() []string {
	b.t.Helper()
	customers, err := listPastDue(b.t.Context(), b.Reader("subscriptions"))
	if err != nil {
		b.t.Fatal(err)
	}
	return customers
}

// requestTimes are in UTC.
func (b *business) requestTimes(merchant, layout string) (times []string) {
	for _, at := range b.requests[merchant] {
		times = append(times, at.UTC().Format(layout))
	}
	return times
}

func (b *business) want(what string, got any, want string) {
	b.t.Helper()
	if fmt.Sprint(got) != want {
		b.t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func TestAYearOfBilling(t *testing.T) {
	b := open(t)
	b.runUntil("2030-01-25 00:00:00")
	b.subscribe("customer-1", "shop", "good")
	b.runUntil("2030-02-07 23:59:59")
	b.want("at the end of the trial", b.standing("customer-1"), "trial")

	b.runUntil("2031-02-02 00:00:00")

	// February fell in the trial. 09:00 in Berlin is 07:00 UTC in summer.
	b.want("charges", b.requestTimes("shop", "Jan 2 15:04:05,"), "[Mar 1 08:00:00, Apr 1 07:00:00, May 1 07:00:00, "+
		"Jun 1 07:00:00, Jul 1 07:00:00, Aug 1 07:00:00, Sep 1 07:00:00, Oct 1 07:00:00, Nov 1 08:00:00, "+
		"Dec 1 08:00:00, Jan 1 08:00:00, Feb 1 08:00:00,]")
	ledger := b.receipts["ledger"]
	if len(ledger) != 12 {
		t.Fatalf("the ledger has %v", ledger)
	}
	b.want("the last receipt", ledger[11], "{customer-1 2031-02 900}")
	b.want("mail", b.receipts["mail"], fmt.Sprint(ledger))
	b.want("analytics", b.receipts["analytics"], fmt.Sprint(ledger))
	b.want("failures", b.Failures(), "[]")
}

func TestDunning(t *testing.T) {
	b := open(t)
	b.subscribe("pays", "a", "good")
	b.subscribe("mends", "b", "expired")
	b.subscribe("leaves", "c", "expired")
	b.subscribe("returns", "d", "expired")
	b.runUntil("2030-02-05 00:00:00")
	b.want("past due", b.pastDue(), "[leaves mends returns]")

	b.Post("subscriptions", cardChanged.New("good"), client.ToGroup("mends"))
	b.Restart()
	b.runUntil("2030-02-08 00:00:00")
	b.want("past due after a new card", b.pastDue(), "[leaves returns]")

	b.runUntil("2030-03-15 00:00:00")
	b.want("past due after the last try", b.pastDue(), "[]")
	b.want("tries with a new card", b.requestTimes("b", "Jan 2,"), "[Feb 1, Feb 4, Feb 7, Mar 1,]")
	b.want("tries in vain", b.requestTimes("c", "Jan 2,"), "[Feb 1, Feb 4, Feb 7, Feb 10,]")

	b.subscribe("returns", "d", "good")
	b.runUntil("2030-05-11 07:59:59")
	b.want("before 90 days are over", b.standing("leaves"), "cancelled")
	b.runUntil("2030-05-11 08:00:00")
	b.want("after them", b.standing("leaves"), "")
	b.want("one who came back", b.standing("returns"), "active")
	b.want("failures", b.Failures(), "[]")
}

func TestTheGatewayThrottlesNone(t *testing.T) {
	b := open(t)
	b.subscribeCrowd()
	b.runUntil("2030-02-01 08:00:10")
	b.Restart()
	b.runUntil("2030-02-02 00:00:00")

	b.want("throttled", b.throttled, "0")
	b.want("receipts", len(b.receipts["ledger"]), "125")
	b.want("the small merchant", slices.Compact(b.requestTimes("small", time.TimeOnly)), "[08:00:00]")
	b.want("the big merchant's last", slices.Max(b.requestTimes("big", time.TimeOnly)), "08:00:25")
	b.want("failures", b.Failures(), "[]")
}

func TestWithoutTheLimitsItWouldThrottle(t *testing.T) {
	b := open(t, parleytest.Services("payments"))
	for i := range 6 {
		b.subscribe(fmt.Sprint(i), "shop", "good")
	}
	b.runUntil("2030-02-01 08:00:00")
	if b.throttled == 0 {
		t.Error("the gateway has taken 6 requests in a second")
	}
}

func TestAMonthIsChargedOnce(t *testing.T) {
	b := open(t)
	b.subscribe("customer-1", "shop", "good")
	b.runUntil("2030-02-02 00:00:00")
	if _, err := b.Admin().FireSchedule(t.Context(), messages.ScheduleFire{Name: "monthly"}); err != nil {
		t.Fatal(err)
	}
	b.want("turns", b.Drain(b.workers), "2")
	b.want("receipts", b.receipts["ledger"], "[{customer-1 2030-02 900}]")
}

func TestTwoMissedMonthsAreBothCharged(t *testing.T) {
	b := open(t)
	b.subscribeCrowd()
	b.runUntil("2030-01-20 00:00:00")
	b.Advance(45 * day)
	// The two runs go side by side, so March may reach a customer first.
	b.Post("subscriptions", monthDue.New("2030-03"), client.ToGroup("small-4"))
	b.runUntil("2030-03-10 00:00:00")
	months := map[string]int{}
	for _, r := range b.receipts["ledger"] {
		months[r.Month]++
	}
	b.want("receipts", months, "map[2030-02:125 2030-03:125]")
}

func TestABadStateDoesNotStopARun(t *testing.T) {
	b := open(t)
	b.subscribe("customer-1", "shop", "good")
	spoil := messages.Op{Kind: messages.OpSetState, Group: "bad"}
	spoil.Value = messages.JSON(`"no subscription"`)
	if _, err := b.Client("subscriptions").Commit(t.Context(), messages.Commit{Ops: []messages.Op{spoil}}); err != nil {
		t.Fatal(err)
	}
	b.runUntil("2030-02-02 00:00:00")
	b.want("receipts", b.receipts["ledger"], "[{customer-1 2030-02 900}]")
}

func TestOnlyADeclineIsDunned(t *testing.T) {
	b := open(t)
	b.subscribe("customer-1", "shop", "good")
	delete(b.workers, "payments")
	b.runUntil("2030-02-02 00:00:00")
	everything := messages.RemoveGroups{GroupFilter: messages.GroupFilter{Service: "payments", All: true}}
	if _, err := b.Admin().Remove(t.Context(), everything); err != nil {
		t.Fatal(err)
	}
	b.runUntil("2030-02-03 00:00:00")
	b.want("standing", b.standing("customer-1"), "active")
	b.want("parked", b.Status("subscriptions").Parked, "1")
}

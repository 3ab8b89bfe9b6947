package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	day         = 24 * time.Hour
	trialLength = 14 * day
	// A charge that is declined is tried again after retryPause, and the last decline cancels.
	retryPause  = 3 * day
	maxDeclines = 4
	// retention is how long a cancelled subscription is kept.
	retention = 90 * day
)

type standing string

const (
	onTrial   standing = "trial"
	active    standing = "active"
	pastDue   standing = "past-due"
	cancelled standing = "cancelled"
)

type plan struct {
	Merchant string `json:"merchant"`
	Card     string `json:"card"`
	Cents    int    `json:"cents"`
}

// subscription is the state of a customer's group. Months are written as 2030-01.
type subscription struct {
	plan
	Standing standing `json:"standing"`
	// Billed has every month that was charged for, since missed months may come in any order.
	Billed []string `json:"billed,omitempty"`
	// Declines counts those of each month that is still owed.
	Declines map[string]int `json:"declines,omitempty"`
}

type receipt struct {
	Customer string `json:"customer"`
	Month    string `json:"month"`
	Cents    int    `json:"cents"`
}

var (
	subscribed  = client.Type[plan]("subscribe")
	cardChanged = client.Type[string]("card-changed")
	monthDue    = client.Type[string]("month-due")
	paid        = client.Type[receipt]("paid")
)

type turn = worker.Turn[subscription]

func subscriptions() *worker.Worker[subscription] {
	w := worker.New[subscription]()
	worker.On(w, subscribed, subscribe)
	worker.On(w, cardChanged, changeCard)
	worker.On(w, monthDue, bill)
	worker.On(w, approved, settle)
	w.OnError(dun)
	w.OnTimer("trial", endTrial)
	w.OnTimerPrefix("retry/", collect)
	w.StateTTL(func(s subscription) time.Duration {
		if s.Standing == cancelled {
			return retention
		}
		return client.Never
	})
	return w
}

func subscribe(_ context.Context, t *turn, chosen plan) error {
	t.State.plan = chosen
	switch t.State.Standing {
	case "":
		t.State.Standing = onTrial
		t.SetTimer("trial", trialLength)
	case cancelled:
		t.State.Standing = active
	default:
	}
	return nil
}

func endTrial(_ context.Context, t *turn) error {
	t.State.Standing = active
	return nil
}

func changeCard(_ context.Context, t *turn, card string) error {
	if t.State.Standing != "" {
		t.State.Card = card
	}
	return nil
}

// bill charges for a month once, even if an operator fires the schedule again.
func bill(ctx context.Context, t *turn, month string) error {
	paying := t.State.Standing == active || t.State.Standing == pastDue
	if !paying || slices.Contains(t.State.Billed, month) {
		return nil
	}
	t.State.Billed = append(t.State.Billed, month)
	return collect(ctx, t, month)
}

// collect names the merchant in a header, by which the catalog limits the payments service.
func collect(_ context.Context, t *turn, month string) error {
	t.Begin("payments", client.Label(month)).Send(charged.New(t.State.plan).WithHeader("merchant", t.State.Merchant))
	return nil
}

func settle(_ context.Context, t *turn, cents int) error {
	month := t.Message.Label
	delete(t.State.Declines, month)
	if t.State.Standing == pastDue && len(t.State.Declines) == 0 {
		t.State.Standing = active
	}
	t.Post("receipts", paid.New(receipt{Customer: t.Group(), Month: month, Cents: cents}), client.ToGroup(t.Group()))
	return nil
}

func dun(_ context.Context, t *turn, fault messages.DialogError) error {
	if fault.Code != codeDeclined {
		return fmt.Errorf("the charge for %s ended in error %d: %s", t.Message.Label, fault.Code, fault.Description)
	}
	if t.State.Standing == cancelled {
		return nil
	}
	if t.State.Declines == nil {
		t.State.Declines = map[string]int{}
	}
	month := t.Message.Label
	t.State.Declines[month]++
	if t.State.Declines[month] < maxDeclines {
		t.State.Standing = pastDue
		t.SetTimer("retry/"+month, retryPause)
		return nil
	}
	for _, owed := range slices.Sorted(maps.Keys(t.State.Declines)) {
		t.CancelTimer("retry/" + owed)
	}
	t.State.Declines = nil
	t.State.Standing = cancelled
	return nil
}

// listPastDue needs no right but to read the subscriptions.
func listPastDue(ctx context.Context, reader *client.Reader) (customers []string, _ error) {
	for found, err := range client.StatesOf[subscription](reader).List(ctx, client.Where("standing", pastDue)) {
		if err != nil {
			return nil, err
		}
		customers = append(customers, found.Group)
	}
	return customers, nil
}

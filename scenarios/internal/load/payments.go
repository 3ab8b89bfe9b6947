package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	paymentService = "payments"
	merchantHeader = "merchant"
	rateSpan       = time.Second
)

var paymentLimits = []messages.DeliveryLimit{
	{Concurrent: 3, Rate: messages.Rate{Count: 24, Per: messages.Duration(rateSpan)}},
	{Concurrent: 2, Rate: messages.Rate{Count: 10, Per: messages.Duration(rateSpan)}, PerHeader: merchantHeader},
}

// charge is a delivery as its worker saw it.
type charge struct {
	merchant string
	messages int
	// The broker decided on it between asked and received.
	asked, received time.Time
	// heldUntil is zero unless a commit has shown that the worker still held it then.
	heldUntil time.Time
}

type gateway struct {
	*Load
	mutex   sync.Mutex
	charges []charge
}

// Payments starts more workers than a service's limits allow, each with a connection of its own.
// A turn posts its messages again, so there is always more to do than the limits let through.
func (l *Load) Payments() {
	const workers, merchants, groups, depth = 6, 3, 12, 3
	l.tb.Helper()
	service := Services["orders"]
	service.Limits = paymentLimits
	l.apply(messages.Catalog{Services: map[string]messages.Service{paymentService: service}})
	var ops []messages.Op
	for i := range groups * depth {
		// Each merchant's groups are together in line, so that its own limits are reached first.
		group := i % groups
		ops = append(ops, payment(fmt.Sprint("account-", group), fmt.Sprint("merchant-", group*merchants/groups)))
	}
	_, err := client.New(l.connect(), paymentService).Commit(patient(l.tb), messages.Commit{Ops: ops})
	must(l.tb, err)

	g := &gateway{Load: l}
	for range workers {
		worker := client.New(l.connect(), paymentService, l.Options...)
		l.start(&l.workers, func(ctx context.Context) error { return g.work(ctx, worker) })
	}
	l.drains = append(l.drains, g.awaitCharge)
	l.auditAndDrop(paymentService, g.audit)
}

func payment(group, merchant string) messages.Op {
	return messages.Op{
		Kind: messages.OpPost, To: paymentService, ToGroup: group, Headers: messages.Headers{merchantHeader: merchant},
	}
}

func (g *gateway) work(ctx context.Context, worker *client.Client) error {
	// A short wait tells closely when a delivery was decided.
	const wait, chargeTime = 50 * time.Millisecond, 10 * time.Millisecond
	for {
		asked := time.Now()
		request := messages.Receive{Wait: messages.Duration(wait), Max: new(2), LockFor: lockFor}
		deliveries, err := worker.Receive(ctx, request)
		if err != nil {
			return fmt.Errorf("receive a payment: %w", err)
		}
		for _, delivery := range deliveries {
			c := charge{asked: asked, received: time.Now(), messages: len(delivery.Messages)}
			c.merchant = delivery.Messages[0].Headers[merchantHeader]
			time.Sleep(chargeTime)
			done := time.Now()
			again := slices.Repeat([]messages.Op{payment(delivery.Group, c.merchant)}, c.messages)
			_, err := worker.Commit(ctx, messages.Commit{Tx: delivery.Tx, Ops: again})
			if err == nil {
				c.heldUntil = done
				g.acknowledged()
			} else if !errors.Is(err, messages.LockLost) {
				return fmt.Errorf("commit a payment: %w", err)
			}
			g.mutex.Lock()
			g.charges = append(g.charges, c)
			g.mutex.Unlock()
		}
	}
}

// awaitCharge shows that the faults have left no limit closed.
func (g *gateway) awaitCharge() {
	since := time.Now()
	Eventually(g.tb, func(context.Context) error {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		if !slices.ContainsFunc(g.charges, func(c charge) bool { return c.heldUntil.After(since) }) {
			return errors.New("no more payments are delivered")
		}
		return nil
	})
}

func (g *gateway) audit(*nats.Conn) {
	slices.SortFunc(g.charges, func(a, b charge) int { return a.asked.Compare(b.asked) })
	for _, limit := range paymentLimits {
		bounds := map[string][]charge{}
		for _, c := range g.charges {
			value := messages.Headers{merchantHeader: c.merchant}[limit.PerHeader]
			bounds[value] = append(bounds[value], c)
		}
		held, recent := 0, 0
		for _, charges := range bounds {
			held = max(held, mostHeld(charges))
			recent = max(recent, mostInSpan(charges))
		}
		report := g.tb.Logf
		if held > limit.Concurrent || recent > limit.Rate.Count {
			report = g.tb.Errorf
		}
		report("%d deliveries under %+v: up to %d at once, and %d in %s", len(g.charges), limit, held, recent, rateSpan)
	}
}

// mostHeld returns how many were surely held at one time.
func mostHeld(charges []charge) (most int) {
	for _, latest := range charges {
		held := 0
		for _, c := range charges {
			if !c.received.After(latest.received) && c.heldUntil.After(latest.received) {
				held++
			}
		}
		most = max(most, held)
	}
	return most
}

// mostInSpan returns how many messages were surely delivered within one span.
func mostInSpan(charges []charge) (most int) {
	for i, first := range charges {
		count := 0
		for _, c := range charges[i:] {
			if c.received.Sub(first.asked) < rateSpan {
				count += c.messages
			}
		}
		most = max(most, count)
	}
	return most
}

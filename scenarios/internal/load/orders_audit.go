package load

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// history is what became of one customer's orders, which are numbered from 0.
type history struct {
	// placed counts the customer's acknowledged commits.
	placed int
	// handled are the orders in the workers' acknowledged commits, in any order.
	handled []int
	// ledger are the orders that the workers passed on, as they were received after the last kill.
	ledger []int
	// counts are the group states and shared keys that the same commits moved, by name.
	counts map[string]int
}

// check says what the broker lost, repeated, reordered or applied in part.
func (h *history) check() error {
	handled := slices.Sorted(slices.Values(h.handled))
	return errors.Join(onceAndInOrder("acknowledged to workers", handled, h.placed), h.checkStored())
}

// checkStored is the part of check that needs no word from the workers.
func (h *history) checkStored() error {
	err := onceAndInOrder("ledger", h.ledger, h.placed)
	for name, count := range h.counts {
		if count != h.placed {
			err = errors.Join(err, fmt.Errorf("%s is %d after %d orders", name, count, h.placed))
		}
	}
	return err
}

func onceAndInOrder(what string, orders []int, placed int) error {
	for i, number := range orders {
		if number != i {
			return fmt.Errorf("%s: order %d stands where %d belongs", what, number, i)
		}
	}
	if len(orders) != placed {
		return fmt.Errorf("%s: %d orders, but %d were placed", what, len(orders), placed)
	}
	return nil
}

func (t *trade) audit(conn *nats.Conn) {
	readLedger(t.tb, conn, t.customers)
	placed := 0
	for name, c := range t.customers {
		c.counts = readCounts(t.tb, conn, name)
		placed += c.placed
		if err := c.check(); err != nil {
			t.tb.Errorf("%s: %v", name, err)
		}
	}
	status, err := client.NewAdmin(conn).Status(patient(t.tb), messages.StatusQuery{})
	must(t.tb, err)
	if left := status.Totals; left.Endpoints+left.Messages+left.DeadLetters != 0 {
		t.tb.Errorf("every dialog was read and ended, but the broker holds %+v", left)
	}
	t.tb.Logf("audited %d orders", placed)
}

func readLedger(tb testing.TB, conn *nats.Conn, into map[string]*customer) {
	tb.Helper()
	ledger := client.New(conn, "ledger")
	for {
		deliveries, err := ledger.Receive(patient(tb), messages.Receive{Max: new(1000), Groups: len(into)})
		must(tb, err)
		if len(deliveries) == 0 {
			return
		}
		for _, delivery := range deliveries {
			c := into[delivery.Group]
			for _, message := range delivery.Messages {
				var number int
				must(tb, messages.Decode(message.JSON, &number))
				c.ledger = append(c.ledger, number)
			}
			_, err := ledger.Commit(patient(tb), messages.Commit{Tx: delivery.Tx})
			must(tb, err)
		}
	}
}

// readCounts returns a customer's group state and key in both services. What is absent counts as 0.
func readCounts(tb testing.TB, conn *nats.Conn, name string) map[string]int {
	tb.Helper()
	counts := map[string]int{}
	note := func(what string, value messages.JSON) {
		var count int
		if value != nil {
			must(tb, messages.Decode(value, &count))
		}
		counts[what] = count
	}
	for service, global := range map[string]bool{"shop": false, "orders": true} {
		caller := client.New(conn, service)
		deliveries, err := caller.Receive(patient(tb), messages.Receive{Group: name, Max: new(0)})
		must(tb, err)
		if len(deliveries) != 1 {
			tb.Fatalf("group %s of %s cannot be locked", name, service)
		}
		note("the group state of "+service, deliveries[0].State)
		read := messages.StateCommand{Command: messages.TryGetValue, Key: name, Global: global}
		key, err := caller.State(patient(tb), read)
		must(tb, err)
		note("the key of "+service, key.Value)
	}
	return counts
}

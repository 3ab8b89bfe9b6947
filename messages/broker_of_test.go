package messages

import "testing"

// Stored groups depend on these, so they must never change.
func TestTheHashOfAGroupIsFixed(t *testing.T) {
	brokers := []string{"a", "b", "c", "d"}
	for name, want := range map[string]string{"order-1": "aca", "customer-42": "bcb", "Zoë": "aca"} {
		got := BrokerOf(name, brokers[:2]) + BrokerOf(name, brokers[:3]) + BrokerOf(name, []string{"d", "c", "b", "a"})
		if got != want {
			t.Errorf("among two, three and four brokers, %s is on %s; want %s", name, got, want)
		}
	}
}

package httpapi

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

func TestAGroupOnAnotherBrokerIsReachedOrNamed(t *testing.T) {
	t.Parallel()
	_, address := startNATS(t, &server.Options{})
	spread := messages.Service{Brokers: []string{"eu", "us"}}
	rigs := map[string]*rig{}
	for _, name := range spread.Brokers {
		conn := must(nats.Connect(address))
		t.Cleanup(conn.Close)
		rigs[name] = startNamedBroker(t, name, conn, spread)
		rigs[name].serve(Config{Broker: name}, defaultLimits)
	}
	homeName := messages.BrokerOf("g", spread.Brokers)
	home := rigs[homeName]
	other := rigs[map[string]string{"eu": "us", "us": "eu"}[homeName]]

	for _, path := range []string{"/v1/api/receive/a", "/v1/read/group/a", "/v1/read/records/a"} {
		other.expect(other.post(path, `{"group":"g"}`), 421, fmt.Sprintf(`"broker":%q`, homeName))
	}

	call := other.begin(t.Context(), "/v1/call/a", "1", "Parley-Group: g")
	delivery := home.receive()
	answer := fmt.Sprintf(`{"tx":%q,"ops":[{"op":"send","handle":%q,"body":2},{"op":"end","handle":%[2]q}]}`,
		delivery.Tx, delivery.Messages[0].Handle)
	home.expect(home.post("/v1/api/commit/a", answer), 200, "")
	if got := <-call; got.text != "200 2" {
		t.Errorf("the call got %s", got.text)
	}

	// A sender's repeat may come through another broker.
	for _, r := range []*rig{other, home, other} {
		r.expect(r.post("/v1/post/a", "3", "Parley-Group: g", "Idempotency-Key: once"), 200, "")
	}
	home.await("the post has arrived", func() bool { return home.status().Depth > 0 })
	if depth := home.status().Depth; depth != 1 {
		t.Errorf("%d were posted; want 1", depth)
	}
}

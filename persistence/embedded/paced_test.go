package embedded_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/persistence/embedded"
)

func TestAPacedConnectionLeavesMessagesWithTheServer(t *testing.T) {
	const count, size = 300, 100_000
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := embedded.Lock(t.TempDir())
	check(err)
	defer func() { check(dir.Unlock()) }()
	server, err := embedded.StartClients(embedded.ClientsConfig{Listen: "127.0.0.1:0", Dir: dir})
	check(err)
	defer server.Stop()
	var caughtUp atomic.Bool
	paced, err := server.ConnectPaced(embedded.Pacing{
		Behind:      func() bool { return !caughtUp.Load() },
		NewSpool:    func() embedded.Spool { return &embedded.SmallSpool{Room: 10} },
		MemoryBytes: 3 * count * size,
	})
	check(err)
	arrivals, err := paced.SubscribeSync("flood")
	check(err)
	check(arrivals.SetPendingLimits(-1, -1))
	check(paced.Flush())
	publisher, err := server.Connect()
	check(err)
	for range count {
		check(publisher.Publish("flood", make([]byte, size)))
	}
	check(publisher.FlushTimeout(time.Minute))
	if read, _, _ := arrivals.Pending(); read > count/2 {
		t.Errorf("%d of %d messages were read while their subscriber was behind", read, count)
	}
	// Together this is more than the server would hold for a connection.
	const burst = 50
	for range 2 * count / burst {
		for range burst {
			check(publisher.Publish("flood", make([]byte, size)))
		}
		check(publisher.FlushTimeout(time.Minute))
		// Otherwise the test would be a race between the publisher and the pacer for the processor.
		check(server.AwaitHeldBelow(t.Context(), 54<<20))
	}
	caughtUp.Store(true)
	for range 3 * count {
		message, err := arrivals.NextMsg(time.Minute)
		if err != nil {
			t.Fatalf("%v, after %d reconnections", err, paced.Stats().Reconnects)
		}
		if len(message.Data) != size {
			t.Fatalf("a message has %d bytes", len(message.Data))
		}
	}
}

package gateway

import (
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

func connectToNewNATS(b *bench) *nats.Conn {
	instance, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true})
	b.must(err)
	instance.Start()
	b.tb.Cleanup(instance.Shutdown)
	if !instance.ReadyForConnections(time.Minute) {
		b.tb.Fatal("NATS did not start")
	}
	conn, err := nats.Connect(instance.ClientURL())
	b.must(err)
	b.tb.Cleanup(conn.Close)
	return conn
}

func TestTheNextLeaderCountsThePostsThatNoLeaderTook(t *testing.T) {
	b := newBench(t)
	conn := connectToNewNATS(b)
	newLookout := func() *Lookout {
		dir := filepath.Join(t.TempDir(), "spool")
		lookout, err := NewLookout(LookoutConfig{Conn: conn, Broker: "main", Dir: dir, Shared: true})
		b.must(err)
		return lookout
	}
	post := func(count int, reply string) {
		for range count {
			b.must(conn.PublishMsg(&nats.Msg{Subject: "parley.main.post.a", Reply: reply}))
		}
	}
	leader := newLookout()
	leader.Stop()
	// Of 4 posts that wait and 7 that come later, the leader goes on to store some.
	for stored, want := range map[int]map[lossCause]int{
		0:  {lostWithLeader: 4, lostWithoutLeader: 7},
		1:  {lostWithLeader: 3, lostWithoutLeader: 7},
		6:  {lostWithoutLeader: 5},
		11: {},
	} {
		standby := newLookout()
		post(9, "")
		leader.publish(progress{Epoch: 1, Heard: 10, Waiting: 4})
		// This one has been overtaken by the progress that includes it.
		post(1, "")
		leader.publish(progress{Epoch: 1, Heard: 10, Waiting: 4})
		post(7, "")
		post(2, "_INBOX.caller")

		lost := losses{pending: map[lossKind]*broker.LostPosts{}}
		// A post that comes once the gateway listens is the gateway's.
		standby.handOver(func() { post(1, "") }).addTo(&lost, stored)
		all, _ := lost.take()
		counts := map[lossCause]int{}
		for _, kind := range all {
			counts[lossCause(kind.Reason)] = kind.Count
		}
		if !maps.Equal(counts, want) {
			t.Errorf("with %d stored, the losses are %v", stored, all)
		}
	}
}

type panickingPayload struct{}

func (panickingPayload) Encode() ([]byte, error) { panic("encoding") }

func TestAPanicOutsideTheCoreIsARefusal(t *testing.T) {
	b := newBench(t)
	conn := connectToNewNATS(b)
	// A gateway without an engine panics wherever it looks at the catalog.
	g := New(Config{
		Conn: conn, Broker: "main", Limits: b.Limits, Logger: slog.New(slog.DiscardHandler), Stats: &Stats{},
		Side: map[messages.Verb]SideVerb{
			"side": func(context.Context, []byte) ([]byte, *messages.Error) { panic("side") },
		},
	})
	replies, err := conn.SubscribeSync(conn.NewInbox())
	b.must(err)
	caller := &broker.Caller{ReplyTo: replies.Subject}
	g.admitSideRequest("side", caller, &nats.Msg{})
	g.admitSideRequest(messages.VerbApply, caller, &nats.Msg{Data: []byte(`{"sources":{"s":{"stream":"S","to":"a"}}}`)})
	g.Prepare(&broker.Outgoing{To: caller, Payload: panickingPayload{}})()
	for _, subject := range []string{"api.commit.a", "post.a"} {
		area, rest, _ := strings.Cut(subject, ".")
		core := broker.New(b.core)
		g.decode(area, rest, caller, &nats.Msg{Data: []byte(`{}`)})(core)
		var work broker.Work
		core.Take(&work)
		g.Prepare(&work.Outgoing[0])()
	}
	for range 5 {
		reply, err := replies.NextMsg(time.Minute)
		b.must(err)
		if !strings.Contains(string(reply.Data), `"code":"internal"`) {
			t.Errorf("got %s", reply.Data)
		}
	}
}

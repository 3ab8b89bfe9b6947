package budgets

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence/embedded"
	"github.com/parley/parley/scenarios/internal/process"
)

// leastMemory is what a smaller --max-memory is raised to.
const leastMemory = 32 << 20

// numbered returns a body that does not compress, and is like no other.
func numbered(number, size int) []byte {
	var seed [32]byte
	binary.PutVarint(seed[:], int64(number))
	body := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(body) // It never fails.
	return body
}

func TestABacklogBeyondMemorySurvivesACrashAndDrainsInOrder(t *testing.T) {
	t.Parallel()
	const size, perCommit, count = 64 << 10, 32, 4 * leastMemory / (64 << 10)
	s := process.Serve(t, "--max-memory", "1MiB")
	ctx := t.Context()
	admin := s.Apply(catalog)
	a := client.New(s.Connect(), "a")
	for first := 0; first < count; first += perCommit {
		must(t, failure(a.Do(ctx, func(ops *client.Ops) {
			for i := range perCommit {
				ops.Post("a", client.Bytes("", numbered(first+i, size)), client.ToGroup("g"))
			}
		})))
	}
	metrics := s.Metrics()
	if metrics["parley_memory_max_bytes"] != leastMemory || !strings.Contains(s.Log(), "raised") {
		t.Errorf("the memory is %v, and the log says:\n%s", metrics["parley_memory_max_bytes"], s.Log())
	}
	if metrics["parley_memory_bytes"] > leastMemory || metrics["parley_cache_evictions_total"] == 0 ||
		metrics[`parley_service_state_bytes{kind="messages",service="a"}`] < count*size {
		t.Errorf("the broker uses %+v", status(t, admin).Resources)
	}
	s.Kill()
	s.Start()

	for next := 0; next < count; {
		deliveries, err := a.Receive(ctx, messages.Receive{Max: new(perCommit)})
		must(t, err)
		if len(deliveries) == 0 {
			t.Fatalf("message %d never came", next)
		}
		for _, message := range deliveries[0].Messages {
			if !bytes.Equal(message.Bytes(), numbered(next, size)) {
				t.Fatalf("message %d has another body", next)
			}
			next++
		}
		must(t, failure(a.Consume(ctx, deliveries[0], nil)))
	}
	await(t, s, `parley_state_bytes{kind="messages"}`, 0)
	if s.Metrics()["parley_cache_misses_total"] == 0 {
		t.Error("nothing was read from the store")
	}
}

// site is a broker in this process, with the least memory.
type site struct {
	t      *testing.T
	config actors.Config
	broker *actors.Broker
	admin  *client.Admin
	a, b   *client.Client
}

func newSite(t *testing.T) *site {
	s := &site{t: t, config: actors.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", MaxMemoryBytes: leastMemory, Logger: slog.New(slog.DiscardHandler),
	}}
	s.start()
	t.Cleanup(func() { must(t, s.broker.Stop()) })
	services := map[string]messages.Service{"a": {}, "b": {}}
	must(t, failure(s.admin.Apply(t.Context(), messages.Apply{Catalog: messages.Catalog{Services: services}})))
	return s
}

func (s *site) start() {
	var err error
	s.broker, err = actors.Start(s.t.Context(), s.config)
	must(s.t, err)
	conn, err := s.broker.Connect()
	must(s.t, err)
	s.admin = client.NewAdmin(conn)
	s.a = client.New(conn, "a")
	s.b = client.New(conn, "b")
}

func (s *site) journalBytes() uint64 {
	extent, err := s.broker.Journal().Contents.Extent(s.t.Context())
	must(s.t, err)
	return extent.Bytes
}

func (s *site) takeSnapshot() (bytes uint64) {
	must(s.t, s.broker.Snapshot(s.t.Context()))
	snapshots, _, err := s.broker.Journal().Snapshots(s.t.Context())
	must(s.t, err)
	return snapshots[len(snapshots)-1].Bytes
}

func TestABodySentToManyIsStoredOnce(t *testing.T) {
	t.Parallel()
	const dialogs, size = 1000, 1 << 20
	s := newSite(t)
	ctx := t.Context()
	body := numbered(0, size)
	must(t, failure(s.a.Do(ctx, func(ops *client.Ops) {
		var handles []string
		for i := range dialogs {
			handles = append(handles, strconv.Itoa(i))
			ops.Begin("b", client.Handle(handles[i]))
		}
		ops.Multicast(handles, client.Bytes("", body))
	})))
	checkOnce := func(when string) {
		t.Helper()
		sizes := map[string]uint64{"a snapshot": s.takeSnapshot(), "the journal": s.journalBytes()}
		resources := status(t, s.admin).Resources
		sizes["the state"] = resources.State.Sum()
		for what, bytes := range sizes {
			if bytes < size || bytes > 2*size {
				t.Errorf("%s, %s takes %d bytes", when, what, bytes)
			}
		}
		if resources.StateStore > 4*size {
			t.Errorf("%s, the store takes %d bytes", when, resources.StateStore)
		}
	}
	takeOne := func() {
		t.Helper()
		deliveries, err := s.b.Receive(ctx, messages.Receive{})
		must(t, err)
		if len(deliveries) != 1 || !bytes.Equal(deliveries[0].Messages[0].Bytes(), body) {
			t.Fatal("the body did not come")
		}
		must(t, failure(s.b.Consume(ctx, deliveries[0], nil)))
	}
	checkOnce("after the send")
	for _, restart := range []string{"after a restart", "after a rebuild"} {
		must(t, s.broker.Stop())
		if restart == "after a rebuild" {
			must(t, os.RemoveAll(filepath.Join(s.config.DataDir, embedded.StateFolder)))
		}
		s.start()
		takeOne()
		checkOnce(restart)
		takeOne()
	}
}

func TestRememberedAnswersBeyondMemoryRefuseNothing(t *testing.T) {
	t.Parallel()
	const size, calls = 1 << 20, leastMemory>>20 + 8
	s := newSite(t)
	ctx, stop := context.WithCancel(t.Context())
	var answered int
	served := make(chan error, 1)
	go func() {
		served <- worker.Serve(ctx, s.b, worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
			tx.On(tx.Delivery.Messages[0].Handle).Send(client.Bytes("", numbered(answered, size))).End()
			answered++
			return nil
		}), worker.MaxReaders(1))
	}()
	call := func(number int) {
		t.Helper()
		header := nats.Header{messages.HeaderID: {strconv.Itoa(number)}}
		request := &nats.Msg{Subject: subjects.Call("b"), Header: header}
		reply, err := s.a.Conn().RequestMsg(request, time.Minute)
		must(t, err)
		if !bytes.Equal(reply.Data, numbered(number, size)) {
			t.Fatalf("call %d gets %.200q", number, reply.Data)
		}
	}
	for i := range calls {
		call(i)
	}
	stop()
	must(t, <-served)
	// With no worker, only the remembered answer can come.
	call(0)
	after := status(t, s.admin)
	if after.Full != "" || after.Resources.State.IDs < calls*size || after.Resources.Memory > leastMemory/2 {
		t.Errorf("full: %q; resources: %+v", after.Full, after.Resources)
	}
}

func TestUpdateTTLDoesNotJournalTheValue(t *testing.T) {
	t.Parallel()
	const size = 256 << 10
	s := newSite(t)
	ctx := t.Context()
	document := client.Key[[]byte]{Name: "document", TTL: time.Hour}
	must(t, document.AddOrUpdate(ctx, s.a, numbered(0, size)))
	before := s.journalBytes()
	document.TTL = 48 * time.Hour
	must(t, failure(document.UpdateTTL(ctx, s.a)))
	if added := s.journalBytes() - before; added == 0 || added > 1<<10 {
		t.Errorf("it added %d bytes", added)
	}
	must(t, s.broker.Stop())
	s.start()
	value, _, err := document.TryGetValue(ctx, s.a)
	must(t, err)
	left, _, err := document.GetTTL(ctx, s.a)
	must(t, err)
	if !bytes.Equal(value, numbered(0, size)) || left < 47*time.Hour {
		t.Errorf("after a restart, %d bytes have %s left", len(value), left)
	}
}

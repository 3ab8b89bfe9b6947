package worker_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (l logLines) option() worker.Option {
	return worker.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

func (l logLines) expect(t *testing.T, text string) {
	t.Helper()
	if line := await(t, l); !strings.Contains(line, text) {
		t.Fatalf("logged %swant %s", line, text)
	}
}

func TestEachOutageIsLoggedOnce(t *testing.T) {
	r := newRig(t)
	log := make(logLines, 100)
	stop := r.Serve("s", onNote(count), log.option())
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 1 })
	for range 2 {
		r.Restart()
		log.expect(t, "the broker is away")
		log.expect(t, "the broker is back")
	}
	stop()
	r.want("0", len(log))
}

func TestAnOutageIsLoggedWhileNATSStaysUp(t *testing.T) {
	r := newRig(t)
	log := make(logLines, 100)
	ctx, stop := context.WithCancel(t.Context())
	c := client.New(r.Connect(), "s", client.WithBroker("other"))
	stopped := make(chan error)
	go func() { stopped <- onNote(count).Serve(ctx, c, log.option()) }()
	log.expect(t, "the broker is away")
	answer := func(probe *nats.Msg) { _ = probe.Respond([]byte("{}")) }
	_, err := r.Connect().Subscribe(c.Subjects().API(messages.VerbBatch, "s"), answer)
	r.check(err)
	log.expect(t, "the broker is back")
	stop()
	r.check(await(t, stopped))
}

package client_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// rig is a real broker with the services a and b, and a connection to it over TCP.
type rig struct {
	t      *testing.T
	ctx    context.Context
	config actors.Config
	broker *actors.Broker
	conn   *nats.Conn
	admin  *client.Admin
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	config := actors.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	r := &rig{t: t, ctx: ctx, config: config}
	r.start()
	t.Cleanup(func() { r.check(r.broker.Stop()) })
	r.config.Listen = strings.TrimPrefix(r.broker.URL(), "nats://")
	var err error
	r.conn, err = nats.Connect(r.broker.URL(), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	r.check(err)
	t.Cleanup(r.conn.Close)
	r.admin = client.NewAdmin(r.conn)
	catalog := messages.Catalog{Services: map[string]messages.Service{"a": {}, "b": {}}}
	_, err = r.admin.Apply(ctx, messages.Apply{Catalog: catalog})
	r.check(err)
	return r
}

func (r *rig) start() {
	r.t.Helper()
	var err error
	r.broker, err = actors.Start(r.ctx, r.config)
	r.check(err)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) post(to, text string) {
	r.t.Helper()
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) { ops.Post(to, client.Text("", text)) })
	r.check(err)
}

func (r *rig) status() *messages.Status {
	r.t.Helper()
	status, err := r.admin.Status(r.ctx, messages.StatusQuery{})
	r.check(err)
	return status
}

// relay stands between the broker and clients of the broker named "relayed". The handler may pass
// a request on, and answers as it likes. An operator's look for a command's brokers always passes.
func (r *rig) relay(handler func(request *nats.Msg, pass func() []byte)) client.Option {
	r.t.Helper()
	_, err := r.conn.Subscribe("parley.relayed.>", func(request *nats.Msg) {
		pass := func() []byte {
			subject := strings.Replace(request.Subject, "relayed", "main", 1)
			answer, err := r.conn.RequestWithContext(r.ctx, subject, request.Data)
			if err != nil {
				return nil
			}
			return answer.Data
		}
		if strings.HasSuffix(request.Subject, ".admin.status") || strings.HasSuffix(request.Subject, ".admin.catalog") {
			_ = request.Respond(pass()) // It fails only once the test is over.
			return
		}
		handler(request, pass)
	})
	r.check(err)
	return client.WithBroker("relayed")
}

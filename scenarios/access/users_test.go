package access

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var echo = worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
	for message := range tx.Messages() {
		if message.Type != messages.TypeEnd {
			tx.On(message.Handle).Send(client.Bytes("", message.Bytes()))
		}
		tx.On(message.Handle).End()
	}
	return nil
})

func TestEveryUserCanDoItsWork(t *testing.T) {
	s := newSite(t)
	ctx, stop := context.WithCancel(patient(t))
	orders := s.client("orders")
	served := make(chan error, 1)
	go func() { served <- worker.ServeOnActivation(ctx, orders, echo) }()

	url, password := s.URL(), secret+"shop"
	conn, err := nats.Connect(url, nats.UserInfo("shop", password), nats.CustomInboxPrefix("_INBOX_shop"))
	must(t, err)
	defer conn.Close()
	shop, web := client.New(conn, "shop"), s.client("web")
	must(t, failure(shop.Do(ctx, func(ops *client.Ops) { ops.Begin("orders").Send(client.Text("", "from shop")) })))
	if got := receive(t, shop).Messages[0].Bytes(); string(got) != "from shop" {
		t.Errorf("shop got %q", got)
	}
	answer, err := web.Call(ctx, client.Call{To: "orders", Content: client.Text("", "from web")})
	must(t, err)
	if string(answer.Bytes()) != "from web" {
		t.Errorf("web got %q", answer.Bytes())
	}
	posted, err := web.Conn().RequestWithContext(ctx, subjects.Post("orders"), nil)
	must(t, err)
	if posted.Header.Get(messages.HeaderError) != "" {
		t.Errorf("the post got %s", posted.Data)
	}
	stop()
	must(t, <-served)
}

func TestAServiceReachesNothingOfAnother(t *testing.T) {
	s := newSite(t)
	ctx := patient(t)
	shop := s.client("shop")
	orders := s.client("orders")
	key := client.Key[int]{Name: "k", TTL: time.Hour}
	must(t, failure(orders.Do(ctx, func(ops *client.Ops) {
		ops.Begin("orders", client.ToGroup("g")).Send(client.Text("", "mine"))
		ops.SetState("mine", client.Group("g"))
		key.Stage(ops, messages.AddOrUpdate, 1)
	})))
	held := receive(t, orders)
	handle := held.Messages[0].Handle

	refused(t, "commit", failure(shop.Consume(ctx, held, nil)), messages.LockLost)
	refused(t, "rollback", shop.Rollback(ctx, messages.Rollback{Tx: held.Tx}), messages.LockLost)
	refused(t, "renew", shop.Renew(ctx, messages.Renew{Tx: held.Tx}), messages.LockLost)
	receive := func(request messages.Receive) error { return failure(shop.Receive(ctx, request)) }
	refused(t, "receive into its transaction", receive(messages.Receive{Tx: held.Tx}), messages.LockLost)
	refused(t, "receive on its handle", receive(messages.Receive{Handle: handle}), messages.UnknownHandle)
	for what, build := range map[string]func(*client.Ops){
		"send":    func(ops *client.Ops) { ops.On(handle).Send(client.Text("", "x")) },
		"end":     func(ops *client.Ops) { ops.On(handle).End() },
		"move":    func(ops *client.Ops) { ops.On(handle).Move("other") },
		"timer":   func(ops *client.Ops) { ops.On(handle).SetTimer(time.Hour) },
		"related": func(ops *client.Ops) { ops.Begin("orders", client.Related(ops.On(handle))) },
	} {
		refused(t, what, failure(shop.Do(ctx, build)), messages.UnknownHandle)
	}
	setState := func(ops *client.Ops) { ops.SetState(1, client.Group("~gi1")) }
	refused(t, "its generated group", failure(shop.Do(ctx, setState)), messages.NotFound)

	// The same names are other things to another service.
	same, err := shop.Receive(ctx, messages.Receive{Group: "g", Max: new(0)})
	must(t, err)
	if len(same) != 1 || string(same[0].State) != "null" {
		t.Errorf("shop's group g is %+v", same)
	}
	if _, found, err := key.TryRemove(ctx, shop); found || err != nil {
		t.Errorf("shop removed the key: %t, %v", found, err)
	}
	if value, _, err := key.TryGetValue(ctx, orders); value != 1 || err != nil {
		t.Errorf("the key is %d, %v", value, err)
	}
	must(t, failure(orders.Consume(ctx, held, nil)))
}

func TestAMissingPermissionIsForbidden(t *testing.T) {
	s := newSite(t)
	ctx := patient(t)
	var tries sync.WaitGroup
	try := func(what string, options []nats.Option, do func(*nats.Conn) error) {
		conn := s.Connect(options...)
		tries.Go(func() { refused(t, what, do(conn), messages.Forbidden) })
	}
	act := func(name string) func(*nats.Conn) error {
		return func(conn *nats.Conn) error { return failure(client.New(conn, name).Do(ctx, nil)) }
	}
	try("another's name", as("shop"), act("orders"))
	try("a name that ends in its own", as("shop"), act("orders.shop"))
	try("a publisher as a service", as("web"), act("web"))
	for _, prefix := range []string{"_INBOX", "_INBOX_orders", "shop"} {
		try("the inbox "+prefix, append(as("shop"), nats.CustomInboxPrefix(prefix)), act("shop"))
	}
	try("another's worker", as("shop"), func(conn *nats.Conn) error {
		return worker.Serve(ctx, client.New(conn, "orders"), echo)
	})
	try("activations", as("operator"), func(conn *nats.Conn) error {
		return worker.ServeOnActivation(ctx, client.New(conn, "orders"), echo)
	})
	try("a call", as("web"), func(conn *nats.Conn) error {
		return failure(client.New(conn, "web").Call(ctx, client.Call{To: "shop"}))
	})
	try("status", as("shop"), func(conn *nats.Conn) error {
		return failure(client.NewAdmin(conn).Status(ctx, messages.StatusQuery{}))
	})
	try("a trim", as("shop"), func(conn *nats.Conn) error {
		return failure(client.NewAdmin(conn).Trim(ctx, messages.Trim{}))
	})
	try("a backup", as("shop"), func(conn *nats.Conn) error {
		return failure(client.NewAdmin(conn).Extent(ctx, messages.StoreQuery{}))
	})
	tries.Wait()
	if _, err := nats.Connect(s.URL()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without credentials: got %v", err)
	}
}

func TestRepliesGoOnlyToInboxes(t *testing.T) {
	s := newSite(t)
	ctx := patient(t)
	operator := s.Connect(as("operator")...)
	advisories, err := operator.SubscribeSync("parley.main.advisory.>")
	must(t, errors.Join(err, operator.Flush()))
	shop := s.client("shop")
	for _, reply := range []string{
		subjects.Advisory(messages.AdvisoryParked, "orders"),
		subjects.Post("orders"),
		subjects.Admin(messages.VerbPause),
	} {
		must(t, shop.Conn().PublishRequest(subjects.API(messages.VerbBatch, "shop"), reply, nil))
	}
	// Replies keep their order, so any to those have been sent once this one has come.
	must(t, failure(shop.Do(ctx, nil)))
	status, err := s.admin.Status(ctx, messages.StatusQuery{})
	must(t, errors.Join(err, operator.Flush()))
	if forged, _, _ := advisories.Pending(); forged+status.Messages+status.DeadLetters != 0 {
		t.Errorf("got %d advisories and %+v", forged, status.Totals)
	}
}

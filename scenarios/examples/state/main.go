// State shows two common uses of shared state: it passes each webhook on once, however often it
// comes, and keeps an access token for all workers until it is due.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/launch"
)

type event struct {
	ID string `json:"id"`
}

type turn = worker.Turn[struct{}]

const (
	hooked = client.Type[event]("webhook")
	fresh  = client.Type[event]("event")
)

var (
	seen = client.Key[bool]{Name: "seen/", TTL: 72 * time.Hour}
	// token lives a little less than the hour for which the provider grants it.
	token = client.Key[string]{Name: "token", TTL: 55 * time.Minute, Secret: true}
)

// provider is an outside API.
type provider struct {
	logIn func(ctx context.Context) (token string, err error)
	// fetch is called again, with the same idempotency key, for an event whose turn did not commit.
	fetch func(ctx context.Context, token, event, idempotencyKey string) error
}

func webhooks(store client.Store, api provider) *worker.Worker[struct{}] {
	w := worker.New[struct{}]()
	// The mark and the post are one commit: no event is marked and then lost, or passed on twice.
	worker.On(w, hooked, func(ctx context.Context, t *turn, e event) error {
		if e.ID == "" {
			return worker.GiveUp(errors.New("the webhook has no id"))
		}
		first, err := seen.At(e.ID).TryAdd(ctx, t, true)
		if first {
			t.Post(t.Service(), fresh.New(e))
		}
		return err
	})
	// The token goes through the client, not the turn, so it is kept even if the turn fails.
	worker.On(w, fresh, func(ctx context.Context, t *turn, e event) error {
		access, err := cachedToken(ctx, store, api)
		if err != nil {
			return err
		}
		return api.fetch(ctx, access, e.ID, t.Message.ID)
	})
	return w
}

func cachedToken(ctx context.Context, store client.Store, api provider) (string, error) {
	access, found, err := token.TryGetValue(ctx, store)
	if found || err != nil {
		return access, err
	}
	access, err = api.logIn(ctx)
	if err != nil {
		return "", err
	}
	// Workers that logged in at the same moment all go on with the first one's token.
	return token.GetOrAdd(ctx, store, access)
}

func main() {
	pretend := provider{
		logIn: func(context.Context) (string, error) { log.Print("logging in"); return rand.Text(), nil },
		fetch: func(_ context.Context, _, event, _ string) error { log.Printf("fetching %q", event); return nil },
	}
	launch.Main(func(ctx context.Context, conn *nats.Conn) error {
		c := client.New(conn, "webhooks")
		defer c.Close()
		return webhooks(c, pretend).Serve(ctx, c)
	})
}

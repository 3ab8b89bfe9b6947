package node

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/tools"
	"github.com/parley/parley/scenarios/parleytest"
)

func TestWorker(t *testing.T) {
	tools.Need(t, "node on PATH", "node", "--version")
	tools.Need(t, "its package (run npm ci in scenarios/examples/node)",
		"node", "--eval", `require.resolve("@nats-io/transport-node")`)
	tools.DependOn(t, "worker.js")
	broker := parleytest.Start(t, messages.Catalog{Services: map[string]messages.Service{
		"totals": {MaxAttempts: new(1), OnPoison: messages.PoisonFail},
	}})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node := exec.CommandContext(ctx, "node", "worker.js")
	node.Env, node.Stderr = append(os.Environ(), "NATS_URL="+broker.URL()), t.Output()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { cancel(); _ = node.Wait() }()

	call := func(body string) (*messages.Message, error) {
		content := client.Content{Body: messages.Body{JSON: messages.JSON(body)}}
		return broker.Client("shop").Call(ctx, client.Call{To: "totals", ToGroup: "a", Content: content})
	}
	expect := func(body, want string) {
		t.Helper()
		if answer, err := call(body); err != nil || string(answer.Bytes()) != want {
			t.Fatalf("got %v (%v), want %s", answer, err, want)
		}
	}
	expect(`{"amount":5}`, `{"total":5}`)
	if _, err := call(`{}`); !errors.Is(err, messages.DialogClosed) {
		t.Errorf("a message without an amount gave %v", err)
	}
	broker.Restart()
	expect(`{"amount":2}`, `{"total":7}`)
}

package console_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// heldContents gives no record until it is let go.
type heldContents struct {
	persistence.Contents
	letGo chan struct{}
}

func (c heldContents) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	<-c.letGo
	return c.Contents.Load(ctx, sequence)
}

func TestASlowQuestionOutlastsItsRequest(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := &rig{T: t}
	broker := must(actors.Start(ctx,
		actors.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { r.check(broker.Stop()) })
	held := heldContents{broker.Journal().Contents, make(chan struct{})}
	reader := persistence.NewReader(held, "", nil)
	server := httptest.NewServer(console.New(ctx, console.Config{
		Broker: "main", Journal: func() *persistence.Reader { return reader }, Hosts: []string{""},
	}))
	t.Cleanup(server.Close)
	r.url = server.URL

	status, reply := r.request("/api/status?progress=1", "")
	close(held.letGo)
	var waiting struct {
		ID string `json:"pending"`
	}
	r.check(messages.Decode([]byte(reply), &waiting))
	if status != http.StatusAccepted {
		t.Fatalf("a question that had to wait gave %d: %s", status, reply)
	}
	for status == http.StatusAccepted {
		status, reply = r.request("/api/pending?id="+waiting.ID, "")
	}
	if status != http.StatusOK || !strings.Contains(reply, `"services"`) {
		t.Errorf("waiting on gave %d: %s", status, reply)
	}
	status, reply = r.request("/api/pending?id="+waiting.ID, "")
	if status != http.StatusNotFound {
		t.Errorf("a question that had been answered gave %d: %s", status, reply)
	}
}

package budgets

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const catalog = `{"services":{"a":{"max_attempts":1},"b":{}}}`

var (
	large = client.Text("", strings.Repeat("x", 64<<10))
	key   = client.Key[int]{Name: "k", TTL: time.Hour}
)

func TestMain(m *testing.M) { process.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, what string, err error, want messages.Code) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v; want %s", what, err, want)
	}
}

func failure[T any](_ T, err error) error { return err }

// await polls, since metrics give no signal.
func await(t *testing.T, s *process.Server, metric string, want float64) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if got, ok := s.Metrics()[metric]; ok && got == want {
			return
		} else if time.Now().After(giveUp) {
			t.Fatalf("%s is %v; want %v", metric, got, want)
		}
	}
}

// fill posts to a service until the broker is full, and returns how many posts it took.
func fill(t *testing.T, c *client.Client, to string) (taken int) {
	t.Helper()
	for ; taken < 10_000; taken++ {
		if _, err := c.Do(t.Context(), func(ops *client.Ops) { ops.Post(to, large) }); errors.Is(err, messages.Full) {
			return taken
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("the broker never got full")
	return taken
}

func drain(t *testing.T, c *client.Client) int {
	t.Helper()
	consume := worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil })
	count, err := worker.Drain(t.Context(), c, consume)
	must(t, err)
	return count
}

func status(t *testing.T, admin *client.Admin) *messages.Status {
	t.Helper()
	status, err := admin.Status(t.Context(), messages.StatusQuery{Resources: true})
	must(t, err)
	return status
}

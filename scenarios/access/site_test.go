package access

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	subjects = messages.Subjects(messages.DefaultBroker)
	// secret is in every password, body and value, and must be in no log.
	secret  = "hush4111"
	catalog = `{"services":{"shop":{},"orders":{"max_attempts":1}},
		"message_types":{"card":{"schema":{"type":"string","pattern":"^[0-9]+$"}}}}`
)

// users are those of the manual.
var users = []string{"shop", "orders", "web", "dashboard", "operator"}

func TestMain(m *testing.M) { process.Main(m) }

// site is a broker with the configuration that the manual shows.
type site struct {
	*process.Server
	admin *client.Admin
}

func newSite(t *testing.T) site {
	t.Helper()
	page, err := os.ReadFile("../../docs/access.md")
	must(t, err)
	config := regexp.MustCompile("(?s)```conf\n(.*?)```").FindSubmatch(page)
	if config == nil {
		t.Fatal("the page has no configuration")
	}
	path := filepath.Join(t.TempDir(), "nats.conf")
	must(t, os.WriteFile(path, config[1], 0o600)) //nolint:gosec // The path is the test's own.
	for _, user := range users {
		t.Setenv(strings.ToUpper(user)+"_PASSWORD", secret+user)
	}
	server := process.Serve(t, "--nats-config", path, "--log-level", "debug", "--api", "127.0.0.1:0", "--api-proxy")
	return site{server, server.Apply(catalog, as("operator")...)}
}

func as(user string) []nats.Option {
	return []nats.Option{
		nats.UserInfo(user, secret+user),
		nats.CustomInboxPrefix("_INBOX_" + user),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
}

func (s site) client(user string) *client.Client { return client.New(s.Connect(as(user)...), user) }

// patient ends long after anything that works, so that a hang is told from a refusal.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func receive(t *testing.T, c *client.Client) messages.Delivery {
	t.Helper()
	deliveries, err := c.Receive(patient(t), messages.Receive{Wait: messages.Duration(20 * time.Second)})
	must(t, err)
	if len(deliveries) != 1 {
		t.Fatalf("got %d deliveries; want 1", len(deliveries))
	}
	return deliveries[0]
}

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

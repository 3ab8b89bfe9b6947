package access

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// outsideNATS is a server on which the broker's user has the permissions that a test gives it.
type outsideNATS struct {
	t      *testing.T
	path   string
	server *server.Server
}

func startOutsideNATS(t *testing.T, permissions string) *outsideNATS {
	o := &outsideNATS{t: t, path: filepath.Join(t.TempDir(), "nats.conf")}
	o.write(permissions)
	options, err := server.ProcessConfigFile(o.path)
	must(t, err)
	options.NoSigs = true
	o.server, err = server.NewServer(options)
	must(t, err)
	o.server.Start()
	t.Cleanup(o.server.Shutdown)
	if !o.server.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return o
}

func (o *outsideNATS) write(permissions string) {
	const configuration = `listen: "127.0.0.1:-1"
authorization {users: [{user: caller, password: p}, {user: broker, password: p, permissions: {%s}}]}`
	must(o.t, os.WriteFile(o.path, fmt.Appendf(nil, configuration, permissions), 0o600))
}

func (o *outsideNATS) reload(permissions string) {
	o.write(permissions)
	must(o.t, o.server.Reload())
}

func (o *outsideNATS) connect(user string) *nats.Conn {
	conn, err := nats.Connect(o.server.ClientURL(), nats.UserInfo(user, "p"), nats.ReconnectWait(10*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(o.t, err)
	o.t.Cleanup(conn.Close)
	return conn
}

func (o *outsideNATS) startBroker(conn *nats.Conn) (*actors.Broker, error) {
	config := actors.Config{DataDir: o.t.TempDir(), NATS: conn, Logger: slog.New(slog.DiscardHandler)}
	broker, err := actors.Start(o.t.Context(), config)
	if err == nil {
		o.t.Cleanup(func() { must(o.t, broker.Stop()) })
	}
	return broker, err
}

func (o *outsideNATS) await(what string, holds func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			o.t.Fatalf("the broker is never %s", what)
		}
	}
}

func answers(caller *nats.Conn) bool {
	_, err := caller.Request(messages.Subjects("main").Admin(messages.VerbStatus), nil, 200*time.Millisecond)
	return err == nil
}

func TestABrokerThatIsDeniedItsSubjectsDoesNotStart(t *testing.T) {
	t.Parallel()
	for permissions, want := range map[string]string{
		`subscribe: {deny: "parley.>"}`:                   "subscribe to parley.main.>",
		`subscribe: ["_INBOX.>"]`:                         "subscribe to parley.main.>",
		`subscribe: ["parley.main.>"]`:                    "subscribe to its inbox",
		`subscribe: {deny: "parley.main.api.commit.>"}`:   "subscribe to parley.main.api.commit.>",
		`subscribe: {deny: "parley.*.post.*"}`:            "subscribe to parley.main.post.>",
		`subscribe: {deny: "parley.main.read.>"}`:         "subscribe to parley.main.read.>",
		`publish: ["parley.main.>"]`:                      "publish to its callers' inboxes",
		`publish: {deny: "parley.main.advisory.>"}`:       "publish to parley.main.advisory.>",
		`publish: ["_INBOX.>", "parley.main.advisory.>"]`: "publish to parley.main.activation.>",
	} {
		o := startOutsideNATS(t, permissions)
		if _, err := o.startBroker(o.connect("broker")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("under %s, the start gives %v", permissions, err)
		}
	}
}

func TestABrokerNeedsNoMoreThanItsSubjectsAndInboxes(t *testing.T) {
	t.Parallel()
	for _, publish := range []string{`["parley.main.>", "_INBOX.>"]`, `["parley.main.>"], allow_responses: true`} {
		o := startOutsideNATS(t, `subscribe: ["parley.main.>", "_INBOX.>"], publish: `+publish)
		broker, err := o.startBroker(o.connect("broker"))
		must(t, err)
		must(t, broker.Ready(t.Context()))
		caller := o.connect("caller")
		o.await("answering", func() bool { return answers(caller) })
		must(t, failure(client.NewReader(caller, "web").Keys(patient(t), messages.ReadKeys{})))
	}
}

func TestABrokerIsNotReadyWhileItLacksARight(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		permissions string
		reconnect   bool
	}{
		"all requests":  {permissions: `subscribe: {deny: "parley.>"}`},
		"some requests": {permissions: `subscribe: {deny: "parley.main.admin.>"}`},
		"replies":       {permissions: `publish: {deny: "_INBOX.>"}`},
		"reconnect":     {permissions: `publish: {deny: "parley.main.advisory.>"}`, reconnect: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const allowed = `subscribe: ">", publish: ">"`
			o := startOutsideNATS(t, allowed)
			conn := o.connect("broker")
			broker, err := o.startBroker(conn)
			must(t, err)
			caller := o.connect("caller")
			o.reload(c.permissions)
			if c.reconnect {
				must(t, conn.ForceReconnect())
			}
			o.await("unready", func() bool {
				answers(caller)
				err := broker.Ready(t.Context())
				return err != nil && strings.Contains(err.Error(), "must be allowed")
			})
			o.reload(allowed)
			o.await("ready again", func() bool { return broker.Ready(t.Context()) == nil && answers(caller) })
		})
	}
}

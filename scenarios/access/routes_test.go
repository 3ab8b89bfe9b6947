package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

const routesPage = "routes.md"

func setPasswords(t *testing.T, users ...string) {
	for _, user := range users {
		t.Setenv(strings.ToUpper(user)+"_PASSWORD", secret+user)
	}
}

// loginFlags are the command line's form of [as].
func loginFlags(user string) []string {
	return []string{"--user", user, "--password", secret + user, "--inbox-prefix", "_INBOX_" + user}
}

func dial(t *testing.T, url, user string) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, as(user)...)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// applyEverywhere tries until the links to all brokers are up.
func applyEverywhere(t *testing.T, file, url, broker string) {
	t.Helper()
	path := tools.FileFromPage(t, routesPage, file)
	load.Eventually(t, func(context.Context) error {
		arguments := append(loginFlags("operator"), "apply", path, "--everywhere", "--server", url, "--broker", broker)
		output, err := exec.CommandContext(patient(t), process.Binary(t), arguments...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
}

// expectDenied checks that NATS refuses a user's message. It has no content, since none may get through.
func expectDenied(t *testing.T, conn *nats.Conn, subject string) {
	t.Helper()
	must(t, conn.Publish(subject, nil))
	must(t, conn.Flush())
	err := conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
		t.Errorf("%s publishes to %s, with the error %v", conn.Opts.User, subject, err)
	}
}

// chain is the head office and the two shops of the manual.
type chain struct {
	hq    *process.Server
	shops map[string]*process.Server
}

// Shop2's NATS is left open, as if its owner had changed the configuration. The head office has to hold the line.
func newChain(t *testing.T) chain {
	setPasswords(t, "shop1", "shop2", "payments", "operator", "till", "manager")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	leaves := listener.Addr().String()
	must(t, listener.Close())
	// The test's own user sees all that reaches the head office.
	const witness = "users: [\n{user: witness, password: " + secret + "witness}\n"
	config := tools.FileFromPage(t, routesPage, "hq.conf", "0.0.0.0:7422", leaves, "users: [\n", witness)
	c := chain{process.Serve(t, "--broker", "hq", "--nats-config", config), map[string]*process.Server{}}
	for shop, changes := range map[string][]string{"shop1": nil, "shop2": {"shop1", "shop2", "users: [\n", witness}} {
		t.Setenv("HEAD_OFFICE", fmt.Sprintf(`"nats-leaf://%s:%s@%s"`, shop, secret+shop, leaves))
		config := tools.FileFromPage(t, routesPage, "shop1.conf", changes...)
		c.shops[shop] = process.Serve(t, "--broker", shop, "--nats-config", config)
	}
	applyEverywhere(t, "shops.yaml", c.hq.URL(), "hq")
	return c
}

func TestShopsAndAHeadOffice(t *testing.T) {
	c := newChain(t)
	payments := client.New(c.hq.Connect(as("payments")...), "payments", client.WithBroker("hq"))
	operator := c.hq.Connect(as("operator")...)

	t.Run("an answer returns to the till that asked", func(t *testing.T) {
		for name, shop := range c.shops {
			till := client.New(shop.Connect(as("till")...), "till", client.WithBroker(name))
			must(t, failure(till.Do(patient(t), func(ops *client.Ops) {
				ops.Begin("payments").Send(client.Text("", name))
			})))
			asked := receive(t, payments)
			must(t, failure(payments.Consume(patient(t), asked, func(ops *client.Ops) {
				ops.On(asked.Messages[0].Handle).Send(client.Bytes("", asked.Messages[0].Bytes()))
			})))
			answer := receive(t, till)
			if got := answer.Messages[0]; string(got.Bytes()) != name || got.From != "payments" {
				t.Errorf("the till of %s got %+v", name, got)
			}
			must(t, failure(till.Consume(patient(t), answer, nil)))
		}
	})

	t.Run("a topic reaches every shop", func(t *testing.T) {
		pricing := client.New(operator, "pricing", client.WithBroker("hq"))
		must(t, failure(pricing.Do(patient(t), func(ops *client.Ops) { ops.Post("prices", client.Text("", "3")) })))
		for _, shelves := range []string{"shelves1", "shelves2"} {
			got := receive(t, client.New(operator, shelves, client.WithBroker("hq"))).Messages[0]
			if got.From != "pricing" {
				t.Errorf("%s got %+v", shelves, got)
			}
		}
	})

	t.Run("a manager keeps to the shop", func(t *testing.T) {
		list := func(flags ...string) ([]byte, error) {
			arguments := append(loginFlags("manager"), "dead", "list", "--service", "payments",
				"--server", c.shops["shop1"].URL(), "--broker", "shop1")
			return exec.CommandContext(patient(t), process.Binary(t), append(arguments, flags...)...).CombinedOutput()
		}
		if output, err := list(); err == nil || !strings.Contains(string(output), "shop1 with --one-broker") {
			t.Errorf("a list that needs the head office ends with %v: %s", err, output)
		}
		if output, err := list("--one-broker"); err != nil {
			t.Errorf("the shop's own list ends with %v: %s", err, output)
		}
	})

	t.Run("no service or operator speaks on a route", func(t *testing.T) {
		expectDenied(t, c.shops["shop1"].Connect(as("till")...), "parley.hq.route.shop1")
		expectDenied(t, c.shops["shop1"].Connect(as("manager")...), "parley.shop1.route.hq")
		expectDenied(t, payments.Conn(), "parley.shop1.route.hq")
		expectDenied(t, operator, "parley.hq.route.shop1")
	})

	t.Run("a shop speaks only as itself, and hears only its own", func(t *testing.T) { c.checkLink(t) })

	t.Run("a target takes only whom it accepts", func(t *testing.T) {
		// The shop's own catalog is in its owner's hands.
		rogue := c.shops["shop2"].Connect(as("manager")...)
		services := map[string]messages.Service{"payments": {Brokers: []string{"hq"}}, "kiosk": {}, "pricing": {}}
		admin := client.NewAdmin(rogue, client.WithBroker("shop2"))
		must(t, failure(admin.Apply(patient(t), messages.Apply{Catalog: messages.Catalog{Services: services}})))
		for sender, reason := range map[string]string{"kiosk": "accept.services", "pricing": "cannot speak for it"} {
			service := client.New(rogue, sender, client.WithBroker("shop2"))
			must(t, failure(service.Do(patient(t), func(ops *client.Ops) {
				ops.Begin("payments").Send(client.Text("", ""))
			})))
			fault, err := client.Type[messages.DialogError](messages.TypeError).Read(&receive(t, service).Messages[0])
			if err != nil || fault.Code != messages.ErrorAccessDenied || !strings.Contains(fault.Description, reason) {
				t.Errorf("%s got %+v, %v", sender, fault, err)
			}
		}
		if got, err := payments.Receive(patient(t), messages.Receive{}); err != nil || len(got) > 0 {
			t.Errorf("payments got %+v, %v", got, err)
		}
	})
}

// checkLink uses the link of shop2 without the limits of that shop's own users. A link keeps the order of
// messages, so one that is allowed shows that those before it were dropped.
func (c chain) checkLink(t *testing.T) {
	const mark = "trial"
	atShop := c.shops["shop2"].Connect(as("witness")...)
	atOffice := c.hq.Connect(as("witness")...)
	firstThrough := func(from, to *nats.Conn, denied []string, allowed string) {
		t.Helper()
		heard, err := to.SubscribeSync("parley.>")
		must(t, err)
		must(t, to.Flush())
		// The subscription takes a moment to cross the link, so this is repeated until something comes.
		load.Eventually(t, func(ctx context.Context) error {
			for _, subject := range append(denied, allowed) {
				must(t, from.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{mark: {"1"}}}))
			}
			for {
				message, err := heard.NextMsgWithContext(ctx)
				if err != nil || message.Subject == allowed && message.Header.Get(mark) != "" {
					return err
				}
				if message.Header.Get(mark) != "" {
					t.Fatalf("%s has crossed the link", message.Subject)
				}
			}
		})
		must(t, heard.Unsubscribe())
	}
	forged := []string{
		"parley.hq.route.shop1", "parley.shop1.route.hq", "parley.hq.api.commit.payments", "parley.hq.admin.status",
	}
	firstThrough(atShop, atOffice, forged, "parley.hq.route.shop2")
	firstThrough(atOffice, atShop, []string{"parley.shop1.route.hq", "parley.hq.route.shop1"}, "parley.shop2.route.hq")
}

func TestOneServiceOverFourBrokers(t *testing.T) {
	brokers := []string{"b1", "b2", "b3", "b4"}
	setPasswords(t, append(brokers, "accounts", "web", "operator")...)
	options, err := server.ProcessConfigFile(tools.FileFromPage(t, routesPage, "four.conf"))
	must(t, err)
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	natsServer, err := server.NewServer(options)
	must(t, err)
	natsServer.Start()
	t.Cleanup(natsServer.Shutdown)
	if !natsServer.ReadyForConnections(load.Patience) {
		t.Fatal("NATS did not start")
	}
	url := natsServer.ClientURL()
	for _, broker := range brokers {
		process.Serve(t, append(loginFlags(broker), "--broker", broker, "--nats", url)...)
	}
	applyEverywhere(t, "accounts.yaml", url, "b1")

	accounts := dial(t, url, "accounts")
	counter := worker.New[int]()
	counter.OnOther(func(_ context.Context, turn *worker.Turn[int]) error {
		turn.State++
		turn.Reply(client.Text("", turn.Broker())).End()
		return nil
	})
	serving, stop := context.WithCancel(patient(t))
	stopped := make(chan error)
	go func() {
		service := client.New(accounts, "accounts", client.WithBroker("b1"), client.WithFallbacks("b2"))
		stopped <- counter.Serve(serving, service, worker.WithLogger(slog.New(slog.DiscardHandler)))
	}()
	defer func() {
		stop()
		must(t, <-stopped)
	}()

	const groups = 16
	web := dial(t, url, "web")
	for _, entry := range brokers {
		caller := client.New(web, "web", client.WithBroker(entry))
		for i := range groups {
			group := fmt.Sprint("account-", i)
			answer, err := caller.Call(patient(t), client.Call{To: "accounts", ToGroup: group})
			must(t, err)
			if got := string(answer.Bytes()); got != messages.BrokerOf(group, brokers) {
				t.Errorf("through %s, %s answers from %s", entry, group, got)
			}
		}
	}
	total := 0
	reader := client.NewReader(accounts, "accounts", client.WithBroker("b4"))
	for state, err := range client.StatesOf[int](reader).List(patient(t)) {
		must(t, err)
		total += state.State
	}
	if total != groups*len(brokers) {
		t.Errorf("the accounts have counted %d calls", total)
	}

	for _, user := range []string{"b3", "accounts", "web", "operator"} {
		expectDenied(t, dial(t, url, user), "parley.b1.route.b2")
	}
	expectDenied(t, dial(t, url, "b3"), "parley.b1.api.commit.accounts")
}

package cluster

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

var backlog = flag.Int("backlog", 5000, "how many messages build up while a route's link is cut")

// TestRoutes runs the shop and the head office of the manual, the latter on three nodes. Each process has a
// network namespace, and the shop's link is a cable that the test can pull.
func TestRoutes(t *testing.T) {
	if os.Getenv(insideVariable) == "" {
		t.Parallel()
		rerunInOwnNetwork(t)
		return
	}
	c := startChain(t)
	tills := load.Talker{Service: "till", Broker: "shop1", Connect: c.connectAtShop}
	payments := load.Talker{Service: "payments", Broker: "hq", Connect: c.hq.Connect}
	pricing := load.Talker{Service: "pricing", Broker: "hq", Connect: c.hq.Connect}
	shelves := load.Talker{Service: "shelves1", Broker: "shop1", Connect: c.connectAtShop}
	l := load.New(t, c.hq.Connect, *pace)
	up, down := l.Converse(tills, payments), l.Converse(pricing, shelves)
	step := func(what string, do func()) {
		began := time.Now()
		do()
		up.AwaitEchoes()
		down.AwaitEchoes()
		t.Logf("%s: %s, and %d wait at the shop",
			what, time.Since(began).Round(time.Millisecond), c.waitingAtShop().Depth)
	}

	step("start", func() {})
	step("link cut", func() {
		c.cut()
		up.Flood(*backlog)
		c.expectHeldUp(*backlog)
		// What waits is on disk.
		c.shop.Kill()
		c.shop.Start()
		c.expectHeldUp(*backlog)
		c.mend()
	})
	step("shop killed", func() {
		c.shop.Kill()
		c.shop.Start()
	})
	step("handover", func() { c.hq.PassLead("") })
	step("leader killed", func() {
		leader := c.hq.Whole().Leader
		leader.Kill()
		up.AwaitEchoes()
		leader.Start()
	})
	step("head office killed", func() {
		for _, node := range c.hq.Nodes {
			node.Kill()
		}
		for _, node := range c.hq.Nodes {
			node.Start()
		}
	})
	began := time.Now()
	l.Finish()
	l.Audit()
	t.Logf("%d and %d messages were each consumed once and in order, and so were their echoes; the rest took %s",
		up.Sent(), down.Sent(), time.Since(began).Round(time.Millisecond))
	c.expectNothingLeft()

	c.restoreShop()
}

// password is that of every user.
const password = "pass"

// chain is a head office and a shop.
type chain struct {
	t       *testing.T
	hq      *nodes.Cluster
	shop    *process.Server
	manager *client.Admin
}

func startChain(t *testing.T) *chain {
	const page = "routes.md"
	for _, user := range []string{"SHOP1", "SHOP2", "PAYMENTS", "OPERATOR", "TILL", "MANAGER"} {
		t.Setenv(user+"_PASSWORD", password)
	}
	// The helpers for a cluster know one user, and no inbox of its own.
	const tester = "users: [\n{user: tester, password: " + password + "}\n"
	hosts := namespaceHosts(t, 4)
	c := &chain{t: t}
	var office []*nodes.Node
	var urls, links []string
	secretFile := write(t, secret)
	for i, host := range hosts[:3] {
		leaves := strings.Replace(host.Links, ":6222", ":7422", 1)
		config := tools.FileFromPage(t, page, "hq.conf", "0.0.0.0:7422", leaves, "users: [\n", tester)
		flags := []string{"--broker", "hq", "--nats-config", config, "--cluster-secret-file", secretFile}
		office = append(office, nodes.StartNode(t, process.Binary(t), hosts[:3], i, flags...))
		urls = append(urls, strings.Replace(office[i].URL(), "//", "//tester:"+password+"@", 1))
		links = append(links, fmt.Sprintf(`"nats-leaf://shop1:%s@%s"`, password, leaves))
	}
	c.hq = nodes.At(t, urls, office...)
	c.hq.Admin = client.NewAdmin(c.hq.Connect(), client.WithBroker("hq"))
	c.hq.Replicated = true
	c.hq.Whole()

	config := tools.FileFromPage(t, page, "shop1.conf", "$HEAD_OFFICE", strings.Join(links, ", "))
	c.shop = process.ServeWith(t, process.Config{
		Host: hosts[3].Clients, Wrapper: hosts[3].Wrapper,
		Flags: []string{
			"--broker", "shop1", "--nats-config", config,
			"--http", hosts[3].Clients + ":0", "--http-password", password,
		},
	})
	c.manager = client.NewAdmin(c.connectAtShop(), client.WithBroker("shop1"), client.WithOneBroker())
	catalog := tools.FileFromPage(t, page, "shops.yaml")
	parley(t, "apply", catalog, "--broker", "hq", "--server", urls[0])
	c.manage("apply", catalog)
	return c
}

func (c *chain) connectAtShop() *nats.Conn {
	return c.shop.Connect(nats.UserInfo("manager", password), nats.CustomInboxPrefix("_INBOX_manager"))
}

// manage runs a command at the shop.
func (c *chain) manage(arguments ...string) {
	c.t.Helper()
	parley(c.t, append(arguments, "--broker", "shop1", "--server", c.shop.URL(),
		"--user", "manager", "--password", password, "--inbox-prefix", "_INBOX_manager")...)
}

func (c *chain) cut()  { ip(c.t, nil, "link set dev links-n4 nomaster") }
func (c *chain) mend() { ip(c.t, nil, "link set dev links-n4 master links") }

// waitingAtShop returns its route to payments.
func (c *chain) waitingAtShop() messages.RouteStatus {
	c.t.Helper()
	status, err := c.manager.Status(patient(c.t), messages.StatusQuery{})
	must(c.t, err)
	for _, route := range status.Routes {
		if route.Broker == "hq" && route.Service == "payments" {
			return route
		}
	}
	return messages.RouteStatus{}
}

func (c *chain) expectHeldUp(least int) {
	c.t.Helper()
	load.Eventually(c.t, func(context.Context) error {
		route := c.waitingAtShop()
		if route.Depth < least || route.Problem == "" || route.OldestWait == 0 {
			return fmt.Errorf("the route is %+v", route)
		}
		_, page := c.shop.GetAs(password, "/metrics")
		metrics, err := process.ParseMetrics(page)
		must(c.t, err)
		const labels = `{broker="hq",service="payments"}`
		if metrics["parley_route_depth"+labels] < float64(least) || metrics["parley_route_problem"+labels] != 1 {
			return fmt.Errorf("the metrics do not show the route %+v", route)
		}
		return nil
	})
}

// expectNothingLeft checks that all dialogs have ended, with no dead letter.
func (c *chain) expectNothingLeft() {
	c.t.Helper()
	for _, admin := range []*client.Admin{c.manager, c.hq.Admin} {
		load.Eventually(c.t, func(ctx context.Context) error {
			status, err := admin.Status(ctx, messages.StatusQuery{})
			if err != nil {
				return err
			}
			holds := func(s messages.ServiceStatus) bool { return s.Depth+s.Endpoints+s.DeadLetters > 0 }
			waits := func(r messages.RouteStatus) bool { return r.Depth > 0 }
			if slices.ContainsFunc(status.Services, holds) || slices.ContainsFunc(status.Routes, waits) {
				return fmt.Errorf("broker %s has %+v and %+v", status.Broker, status.Services, status.Routes)
			}
			return nil
		})
	}
}

// restoreShop takes the shop back to a backup that is older than some of what crossed.
func (c *chain) restoreShop() {
	t := c.t
	till := client.New(c.connectAtShop(), "till", client.WithBroker("shop1"))
	payments := client.New(c.hq.Connect(), "payments", client.WithBroker("hq"))
	next := func(service *client.Client, group string, answer func(client.Dialog)) messages.Message {
		t.Helper()
		got, err := service.Receive(patient(t), messages.Receive{Group: group, Wait: messages.MaxWait})
		if err != nil || len(got) != 1 {
			t.Fatalf("%s got %+v, %v in the group %s", service.Name(), got, err, group)
		}
		_, err = service.Consume(patient(t), got[0], func(ops *client.Ops) {
			answer(ops.On(got[0].Messages[0].Handle))
		})
		must(t, err)
		return got[0].Messages[0]
	}
	exchange := func(name string) {
		t.Helper()
		_, err := till.Do(patient(t), func(ops *client.Ops) {
			ops.Begin("payments", client.Group(name), client.ToGroup(name)).Send(client.Text("ask", ""))
		})
		must(t, err)
		next(payments, name, func(dialog client.Dialog) { dialog.Send(client.Text("answer", "")) })
		if got := next(till, name, func(client.Dialog) {}); got.Type != "answer" {
			t.Fatalf("the dialog %s brings %+v", name, got)
		}
	}
	expectBroken := func(service *client.Client, group string) {
		t.Helper()
		got := next(service, group, func(dialog client.Dialog) { dialog.End() })
		fault, _ := client.Type[messages.DialogError](messages.TypeError).Read(&got)
		if got.Type != messages.TypeError || fault.Code != messages.ErrorRouteBroken {
			t.Errorf("on the dialog %s, %s gets %s %s", group, service.Name(), got.Type, got.Bytes())
		}
	}

	exchange("before")
	backup := filepath.Join(t.TempDir(), "shop.parley")
	c.manage("backup", backup, "--no-history")
	exchange("after")
	c.shop.Stop()
	must(t, os.RemoveAll(c.shop.DataDir()))
	parley(t, "restore", backup, "--data", c.shop.DataDir(), "--broker", "shop1")
	c.shop.Start()

	expectBroken(till, "before")
	expectBroken(payments, "before")
	expectBroken(payments, "after")
	exchange("new")
}

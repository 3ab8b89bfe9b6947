package spread

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Leaf nodes are tested in scenarios/access and scenarios/cluster.
func TestRoutesCrossAClusterAndAGateway(t *testing.T) {
	const loopback = "127.0.0.1"
	for name, optionsOf := range map[string]func(name string, first *server.Server) *server.Options{
		"cluster": func(_ string, first *server.Server) *server.Options {
			options := &server.Options{Cluster: server.ClusterOpts{Name: "both", Host: loopback, Port: -1}}
			if first != nil {
				options.Routes = server.RoutesFromStr(fmt.Sprint("nats://", first.ClusterAddr()))
			}
			return options
		},
		"gateway": func(name string, first *server.Server) *server.Options {
			options := &server.Options{Gateway: server.GatewayOpts{Name: name, Host: loopback, Port: -1}}
			if first != nil {
				address := &url.URL{Scheme: "nats", Host: first.GatewayAddr().String()}
				options.Gateway.Gateways = []*server.RemoteGatewayOpts{{Name: "edge", URLs: []*url.URL{address}}}
			}
			return options
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleetOf(t, catalog)
			var first *server.Server
			clients := map[string]*client.Client{}
			for _, site := range [][2]string{{"edge", "shop"}, {"b2", "ledger"}} {
				broker, service := site[0], site[1]
				first = startNATS(t, optionsOf(broker, first))
				f.url = first.ClientURL()
				f.conn = f.connect()
				f.add(broker)
				f.apply(catalog, broker)
				clients[service] = f.client(service, broker)
			}
			f.do(clients["shop"], func(ops *client.Ops) { ops.Begin("ledger").Send(client.Text("", "ask")) })
			asked := f.receive(clients["ledger"], messages.Receive{})
			_, err := clients["ledger"].Consume(f.ctx, asked, func(ops *client.Ops) {
				ops.On(asked.Messages[0].Handle).Send(client.Text("", "answer"))
			})
			f.must(err)
			if got := f.receive(clients["shop"], messages.Receive{}).Messages[0].Bytes(); string(got) != "answer" {
				t.Errorf("the shop got %q", got)
			}
		})
	}
}

// Behind a link that has just been cut, NATS still takes a broker's requests, and nothing comes back.
func TestASilentBrokerHoldsUpNoOther(t *testing.T) {
	f := newFleet(t)
	present := slices.Concat(namedOn("b2", 2), namedOn("b3", 2))
	f.postTo(present...)
	f.awaitDepth("accounts", len(present), three...)
	f.stop("b1")
	_, err := f.conn.Subscribe("parley.b1.>", func(*nats.Msg) {})
	f.must(err)

	page, err := f.admin("b2").Groups(f.ctx, messages.GroupsQuery{Service: "accounts"})
	f.must(err)
	if len(page.Groups) != len(present) || !slices.Equal(page.Away, []string{"b1"}) || page.Next == "" {
		t.Errorf("the first page is %+v", page)
	}

	handler, committed := committing()
	accounts := f.client("accounts", "b1", client.WithFallbacks("b2"))
	f.work(func(ctx context.Context) error { return worker.Serve(ctx, accounts, handler, quiet) })
	f.expectTurns(committed, present...)
}

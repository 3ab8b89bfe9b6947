package cluster

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// fit is the configuration that docs/cluster.md shows.
const fit = `
max_payload: 32MB
jetstream { sync_interval: always }
accounts {
  APP:     { jetstream: enabled, users: [{ user: app, password: app }] }
  JOURNAL: { jetstream: enabled, users: [{ user: journal, password: journal }] }
  SYS:     { users: [{ user: system, password: system }] }
}
system_account: SYS
no_auth_user: app
`

var unsynced = strings.Replace(fit, "sync_interval: always", "", 1)

// outside is NATS servers of the user's own.
type outside []*server.Server

// startOutside starts a server for each configuration. Several form a cluster.
func startOutside(t *testing.T, configs ...string) (servers outside) {
	hosts := nodes.LoopbackHosts(t)
	for i, config := range configs {
		if len(configs) > 1 {
			config += fmt.Sprintf("cluster { name: outside, listen: %q, routes: [%q, %q, %q] }",
				hosts[i].Links, "nats://"+hosts[0].Links, "nats://"+hosts[1].Links, "nats://"+hosts[2].Links)
		}
		options, err := server.ProcessConfigFile(write(t, config))
		must(t, err)
		options.ServerName = cmp.Or(options.ServerName, fmt.Sprint("s", i+1))
		options.Host = "127.0.0.1"
		options.Port = server.RANDOM_PORT
		options.StoreDir = t.TempDir()
		options.NoSigs = true
		s, err := server.NewServer(options)
		must(t, err)
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		s.Start()
		if !s.ReadyForConnections(load.Patience) {
			t.Fatal("NATS did not start")
		}
		servers = append(servers, s)
	}
	knowsAll := func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) }
	load.Eventually(t, func(context.Context) error {
		if len(servers) > 1 && !slices.ContainsFunc(servers, knowsAll) {
			return jetstream.ErrJetStreamNotEnabled
		}
		return nil
	})
	return servers
}

func (o outside) as(user string) string {
	return fmt.Sprintf("nats://%s:%[1]s@%s", user, o[0].Addr())
}

func (o outside) flags(more ...string) []string {
	return append([]string{
		"--listen=", "--nats", o.as("app"), "--journal", o.as("journal"), "--journal-system", o.as("system"),
	}, more...)
}

func (o outside) site(t *testing.T, processes int, flags ...string) *site {
	var urls []string
	for _, one := range o {
		urls = append(urls, one.ClientURL())
	}
	var running []*nodes.Node
	for i := range processes {
		name := fmt.Sprint("p", i+1)
		own := slices.Concat(flags, []string{"--node", name, "--http-password", nodes.Token})
		running = append(running, &nodes.Node{Name: name, Server: process.Serve(t, o.flags(own...)...)})
	}
	return siteAt(t, urls, running...)
}

func TestOutsideJournalIsChecked(t *testing.T) {
	t.Parallel()
	good, lax := startOutside(t, fit), startOutside(t, unsynced)
	refuses(t, "--risk-lost-commits", good.flags("--journal-system=")...)
	refuses(t, "gets no answer from s1", good.flags("--journal-system", good.as("app"))...)
	refuses(t, "gets no answer from s1", lax.flags("--journal-system", good.as("system"))...)
	refuses(t, "sync_interval: always }", lax.flags("--risk-lost-commits")...)
	refuses(t, "--risk-open-journal", good.flags("--journal", good.as("app"), "--risk-lost-commits")...)
	refuses(t, "cannot keep 3 replicas", good.flags("--replicas", "3")...)
	refuses(t, "jetstream not enabled", good.flags("--journal", good.as("system"))...)
	refuses(t, "Authorization Violation", good.flags("--journal", good.as("nobody"))...)
	refuses(t, "max_payload", startOutside(t, strings.Replace(fit, "32MB", "8MB", 1)).flags()...)
	refuses(t, "2.15.0 or later", "--journal", oldServer(t), "--risk-lost-commits")

	streams, err := jetstream.New(nodes.Dial(t, good.as("journal")))
	must(t, err)
	_, err = streams.CreateStream(patient(t), jetstream.StreamConfig{Name: "PARLEY_JOURNAL_aging", MaxAge: time.Hour})
	must(t, err)
	refuses(t, "cannot have limits", good.flags("--broker", "aging")...)
}

// missFirstSurvey has the clients' account stand in for the system account, and answer all but its first request.
func (o outside) missFirstSurvey(t *testing.T) {
	const subject = "$SYS.REQ.SERVER.PING.VARZ"
	report, err := nodes.Dial(t, o.as("system")).RequestWithContext(patient(t), subject, nil)
	must(t, err)
	conn := nodes.Dial(t, o.as("app"))
	asked := 0
	_, err = conn.Subscribe(subject, func(request *nats.Msg) {
		asked++
		if asked > 1 {
			_ = request.Respond(report.Data) // Without it, the broker does not start.
		}
	})
	must(t, err)
	must(t, conn.FlushWithContext(patient(t)))
}

func TestABusyServerOfTheJournalIsAskedAgain(t *testing.T) {
	t.Parallel()
	good := startOutside(t, fit)
	good.missFirstSurvey(t)
	process.Serve(t, good.flags("--journal-system", good.as("app"))...).Stop()

	lax := startOutside(t, unsynced)
	lax.missFirstSurvey(t)
	refuses(t, "sync_interval: always }", lax.flags("--journal-system", lax.as("app"))...)
}

// oldServer greets as nats-server 2.10 does.
func oldServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer func() { _ = conn.Close() }()
			_, _ = fmt.Fprint(conn, `INFO {"server_name":"old","version":"2.10.29","max_payload":33554432}`+"\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if lines.Text() == "PING" {
					_, _ = fmt.Fprint(conn, "PONG\r\n")
				}
			}
		}
	}()
	return listener.Addr().String()
}

func TestOutsideJournalCanBeVouchedFor(t *testing.T) {
	t.Parallel()
	for _, vouch := range []func(outside) []string{
		func(outside) []string { return []string{"--journal-system=", "--risk-lost-commits"} },
		func(o outside) []string { return []string{"--journal", o.as("app"), "--risk-open-journal"} },
	} {
		o := startOutside(t, fit)
		if count := o.site(t, 1, vouch(o)...).count("key"); count != 1 {
			t.Errorf("the first increment gives %d", count)
		}
	}
}

func TestEveryServerOfAnOutsideClusterIsChecked(t *testing.T) {
	t.Parallel()
	refuses(t, "server s3 acknowledges writes before", startOutside(t, fit, fit, unsynced).flags()...)
}

func TestFaultsOnAnOutsideJournal(t *testing.T) {
	t.Parallel()
	long(t)
	faults := []fault{
		{"handover", handOver}, {"SIGTERM of the leader", stopLeader}, {"SIGKILL of the leader", killLeader(false)},
	}
	t.Run("single", func(t *testing.T) {
		t.Parallel()
		startOutside(t, fit).site(t, 3, trimming...).suffer(1, faults...)
	})
	t.Run("clustered", func(t *testing.T) {
		t.Parallel()
		o := startOutside(t, fit, fit, fit)
		o.site(t, 3, trimming...).suffer(3, faults...)
		streams, err := jetstream.New(nodes.Dial(t, o.as("journal")))
		must(t, err)
		journal, err := streams.Stream(patient(t), "PARLEY_JOURNAL_main")
		must(t, err)
		if replicas := journal.CachedInfo().Config.Replicas; replicas != 3 {
			t.Errorf("the journal has %d replicas", replicas)
		}
	})
}

func TestReplicaWithoutLeaderIsNotBelieved(t *testing.T) {
	t.Parallel()
	long(t)
	o := startOutside(t, fit, fit, fit)
	streams, err := jetstream.New(nodes.Dial(t, o.as("journal")))
	must(t, err)
	var journal *persistence.Journal
	load.Eventually(t, func(ctx context.Context) error {
		journal, err = persistence.Open(ctx, persistence.Config{
			JetStream: streams, Broker: "main", Replicas: 3, MarkFile: filepath.Join(t.TempDir(), "mark"),
		})
		return err
	})
	o[1].Shutdown()
	o[2].Shutdown()
	load.Eventually(t, func(ctx context.Context) error {
		if extent, err := journal.Extent(ctx); err == nil || !strings.Contains(err.Error(), "has no leader") {
			return errors.Join(fmt.Errorf("the extent is %+v", extent), err)
		}
		return nil
	})
}

func TestStandbyOnItsOwnNATSIsNotReady(t *testing.T) {
	t.Parallel()
	o := startOutside(t, fit)
	for _, want := range []int{http.StatusOK, http.StatusServiceUnavailable} {
		broker := process.Serve(t, "--journal", o.as("journal"), "--risk-lost-commits")
		if got, body := broker.Get("/readyz"); got != want {
			t.Errorf("got %d %s, want %d", got, body, want)
		}
	}
}

func TestBrokersOnOneNATSAreIndependent(t *testing.T) {
	t.Parallel()
	o := startOutside(t, fit)
	east, west := client.WithBroker("east"), client.WithBroker("west")
	first := o.site(t, 2, "--broker", "east")
	second := o.site(t, 1, "--broker", "west")
	got := []int{first.count("key", east), first.count("key", east), second.count("key", west)}
	first.Nodes[0].Kill()
	got = append(got, second.count("key", west), first.count("key", east))
	if want := []int{1, 2, 1, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("the counts are %v, want %v", got, want)
	}
	status, err := client.NewAdmin(second.Connect(), west).Status(patient(t), messages.StatusQuery{})
	must(t, err)
	if status.Epoch != 1 || len(status.Nodes) != 1 {
		t.Errorf("the takeover in the east shows in the west: %+v", status)
	}
}

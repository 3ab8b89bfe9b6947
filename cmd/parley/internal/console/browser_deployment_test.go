package console_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
)

func TestBehindATLSProxy(t *testing.T) {
	t.Parallel()
	b := browse(newRig(t))
	target := must(url.Parse(b.url))
	var down atomic.Bool
	forward := http.StripPrefix("/parley", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
	}})
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !down.Load() {
			forward.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusBadGateway)
		_, _ = w.Write([]byte("<h1>Bad Gateway</h1>"))
	}))
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	defer proxy.Close()

	b.url = fmt.Sprintf("https://proxy.example:%d/parley", proxy.Listener.Addr().(*net.TCPAddr).Port)
	b.open("group?service=orders&group=zebra")
	b.confirm("[data-command=resume]")
	b.toast("good", "Resumed 1 group")
	down.Store(true)
	b.sees("Parley does not answer (HTTP 502)", "zebra")
	down.Store(false)
	b.bar("Live")
}

// startCluster gives each node a loopback address of its own, since a node's links need fixed ports.
func startCluster(t *testing.T) []*actors.Broker {
	var peers []string
	for i := range 3 {
		address := fmt.Sprintf("127.19.%d.%d:%d", os.Getpid()%256, i+1, 20000+2*(os.Getpid()%6000))
		free, err := net.Listen("tcp", address)
		if err != nil {
			t.Skip(err)
		}
		_ = free.Close()
		peers = append(peers, address)
	}
	nodes := make([]*actors.Broker, len(peers))
	var starting errgroup.Group
	for i, address := range peers {
		starting.Go(func() error {
			cluster := &actors.Cluster{Node: fmt.Sprint("n", i), Listen: address, Peers: peers}
			nodes[i] = startBroker(t, actors.Config{Cluster: cluster})
			return nil
		})
	}
	_ = starting.Wait()
	return nodes
}

// It runs alone, since a stall of a second would move the lead.
func TestThroughAChangeOfLeader(t *testing.T) {
	nodes := startCluster(t)
	const leaderShown = `$$('[data-key=Nodes] tr:has(.badge.good)').map((row) => row.dataset.key).join() === 'n%d'`
	leader := func(r *rig) int {
		listed := must(r.admin.Status(t.Context(), messages.StatusQuery{})).Nodes
		leads := slices.IndexFunc(listed, func(node messages.Node) bool { return node.Role == messages.NodeLeader })
		return int(listed[leads].Name[1] - '0')
	}
	first := leader(rigOn(t, nodes[0]))
	b := browse(rigOn(t, nodes[(first+1)%3]))
	b.apply(`{"services":{"shop":{},"orders":{"max_attempts":1}}}`)
	b.fail("orders", "before", 2, "no stock")
	b.open("")
	b.until(fmt.Sprintf(leaderShown, first))

	// A question that was asked under one leader is answered under the next.
	b.asks("[data-command=resume][aria-label*=before0]", "Resume before0")
	b.check(nodes[first].Stop())
	second := leader(b.rig)
	b.until(fmt.Sprintf(leaderShown, second))
	b.bar("Live")
	b.agree()
	b.toast("good", "Resumed 1 group")
	b.lists("Needs attention", "before1")
	b.fail("orders", "after", 1, "no stock")
	b.visit("log")
	b.sees("orders before0", "orders after0")
}

package nodes

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

// Token lets clients in, and is the password of the console.
const Token = "for-clients"

// Host is where a node runs.
type Host struct {
	// Clients is an IP address, and Links the node's --cluster.
	Clients, Links string
	// DataDir and Wrapper are as in [process.Config].
	DataDir string
	Wrapper []string
}

var hostsTaken atomic.Int32

// LoopbackHosts gives each of three nodes an address that no outgoing connection uses, so that its
// ports stay free while it is down.
func LoopbackHosts(tb testing.TB) (hosts []Host) {
	tb.Helper()
	// The links' ports lie below those that the system hands out, as it does for --listen and --http.
	const firstPort, pairs = 20000, 6000
	for range 3 {
		ip := fmt.Sprintf("127.7.%d.%d", os.Getpid()%256, 1+hostsTaken.Add(1)%254)
		links := net.JoinHostPort(ip, strconv.Itoa(firstPort+2*(os.Getpid()%pairs)))
		must(tb, checkFree(links))
		hosts = append(hosts, Host{Clients: ip, Links: links})
	}
	return hosts
}

// checkFree holds off forks, since a child would keep the listener open until its exec.
func checkFree(address string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Node is one process of a broker.
type Node struct {
	*process.Server
	Name string
}

// Flags returns those of serve for the node on one of the hosts.
func Flags(tb testing.TB, hosts []Host, index int) []string {
	tb.Helper()
	var peers []string
	for _, host := range hosts {
		peers = append(peers, host.Links)
	}
	natsConfig := filepath.Join(tb.TempDir(), "nats.conf")
	must(tb, os.WriteFile(natsConfig, []byte("authorization { token: "+Token+" }"), 0o600))
	return []string{
		"--node", nameOf(index), "--cluster", hosts[index].Links, "--peers", strings.Join(peers, ","),
		"--nats-config", natsConfig, "--http-password", Token,
	}
}

func nameOf(index int) string { return fmt.Sprint("n", index+1) }

// StartNode starts a binary on one of the hosts, and does not wait for the other nodes.
func StartNode(tb testing.TB, binary string, hosts []Host, index int, flags ...string) *Node {
	tb.Helper()
	host := hosts[index]
	config := process.Config{
		Binary: binary, Host: host.Clients, DataDir: host.DataDir, Wrapper: host.Wrapper,
		Flags: slices.Concat(Flags(tb, hosts, index), flags),
	}
	return &Node{Name: nameOf(index), Server: process.ServeWith(tb, config)}
}

// ClientURL returns the node's address with the token.
func (n *Node) ClientURL() string { return strings.Replace(n.URL(), "//", "//"+Token+"@", 1) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

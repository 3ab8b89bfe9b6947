package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/scenarios/internal/load"
)

// Cluster is the processes of one broker. Its methods fail the test, so they belong on the test's goroutine.
type Cluster struct {
	Nodes []*Node
	// URLs are those of the clients' NATS.
	URLs  []string
	Admin *client.Admin
	// Replicated is set if each node holds a replica of the journal.
	Replicated bool
	tb         testing.TB
	// connections counts those made, to spread them over the URLs.
	connections int
}

// Start runs a binary on every host, and returns when the cluster is whole.
func Start(tb testing.TB, binary string, hosts []Host, flags ...string) *Cluster {
	tb.Helper()
	var started []*Node
	var urls []string
	for i := range hosts {
		started = append(started, StartNode(tb, binary, hosts, i, flags...))
		urls = append(urls, started[i].ClientURL())
	}
	c := At(tb, urls, started...)
	c.Replicated = true
	c.Whole()
	return c
}

// At returns the cluster of nodes that are running, and take requests at these URLs.
func At(tb testing.TB, urls []string, running ...*Node) *Cluster {
	tb.Helper()
	c := &Cluster{Nodes: running, URLs: urls, tb: tb}
	c.Admin = client.NewAdmin(c.Connect())
	return c
}

// Connect returns a connection to the next server in turn, which may move to the others.
func (c *Cluster) Connect() *nats.Conn {
	c.tb.Helper()
	c.connections++
	first := c.connections % len(c.URLs)
	return Dial(c.tb, strings.Join(slices.Concat(c.URLs[first:], c.URLs[:first]), ","), nats.DontRandomize())
}

// Dial returns a connection that outlasts outages, until the test ends.
func Dial(tb testing.TB, url string, options ...nats.Option) (conn *nats.Conn) {
	tb.Helper()
	options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	// A node that has waited for the others starts its servers anew as it joins.
	load.Eventually(tb, func(context.Context) (err error) {
		conn, err = nats.Connect(url, options...)
		return err
	})
	tb.Cleanup(conn.Close)
	return conn
}

// Roles tells who leads the broker, and who the journal's stream.
type Roles struct{ Leader, StreamLeader *Node }

// Whole waits until one node leads, the others stand by, and every replica is current.
func (c *Cluster) Whole() (roles Roles) {
	c.tb.Helper()
	load.Eventually(c.tb, func(ctx context.Context) error {
		status, err := c.Admin.Status(ctx, messages.StatusQuery{})
		if err != nil {
			return err
		}
		ready := 0
		roles = Roles{}
		for _, listed := range status.Nodes {
			if listed.Role == messages.NodeLeader {
				roles.Leader = c.Named(listed.Name)
			}
			if listed.Replica == persistence.ReplicaLeader {
				roles.StreamLeader = c.Named(listed.Name)
			}
			if c.isReady(listed) {
				ready++
			}
		}
		if ready != len(c.Nodes) || c.Replicated && roles.StreamLeader == nil {
			return fmt.Errorf("the nodes are %+v", status.Nodes)
		}
		return nil
	})
	return roles
}

func (c *Cluster) isReady(node messages.Node) bool {
	serves := node.Role == messages.NodeLeader || node.Role == messages.NodeStandby
	current := node.Replica == persistence.ReplicaCurrent || node.Replica == persistence.ReplicaLeader
	return serves && (current || !c.Replicated)
}

// PassLead has the node with a name lead or, if that is empty, any standby. It asks until then, since one that
// stalls for a second is refused or passed over.
func (c *Cluster) PassLead(name string) {
	c.tb.Helper()
	load.Eventually(c.tb, func(ctx context.Context) error {
		_, err := c.Admin.Handover(ctx, messages.Handover{To: name})
		return err
	})
}

// Named returns the node that the status lists under a name.
func (c *Cluster) Named(name string) *Node {
	c.tb.Helper()
	at := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	if at < 0 {
		c.tb.Fatalf("the status lists a node %q", name)
	}
	return c.Nodes[at]
}

// Others returns all nodes but these.
func (c *Cluster) Others(than ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(than, n) })
}

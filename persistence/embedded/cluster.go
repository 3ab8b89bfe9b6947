package embedded

import (
	"cmp"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/parley/parley/messages"
)

// ErrNoSecret means that anyone who can reach a node could join its cluster.
var ErrNoSecret = errors.New("a cluster that leaves loopback needs a secret, the same on every node")

// Cluster joins this process's servers to those of other nodes.
type Cluster struct {
	// Node is this node's name, which no other has.
	Node string
	// Listen is HOST:PORT for the journal's links. The clients' NATS links on the next port.
	Listen string
	// Peers are the other nodes' Listen addresses. This node's own may be among them.
	Peers []string
	// Secret is the same on all nodes. It is needed unless every address is loopback.
	Secret string
	// CertFile, KeyFile and CAFile, all or none, put the links under mutual TLS.
	CertFile, KeyFile, CAFile string
}

// Check refuses a cluster that is incomplete or unsafe.
func (c *Cluster) Check() error {
	const leastSecretBytes = 16
	if refusal := messages.CheckBrokerName(c.Node); refusal != nil {
		return fmt.Errorf("node name %q must be 1 to 64 letters, digits, - or _", c.Node)
	}
	exposed := false
	for _, address := range append([]string{c.Listen}, c.Peers...) {
		host, _, err := splitAddress(address)
		if err != nil {
			return err
		}
		exposed = exposed || c.Secret == "" && !IsLoopback(host)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(c.Peers)))
	others := slices.DeleteFunc(distinct, func(peer string) bool { return peer == c.Listen })
	switch {
	case len(others) < 2:
		return errors.New("a cluster has three nodes, so it needs the addresses of two peers")
	case exposed:
		return ErrNoSecret
	case c.Secret != "" && len(c.Secret) < leastSecretBytes:
		return fmt.Errorf("the cluster's secret must be at least %d bytes long", leastSecretBytes)
	case c.CertFile+c.KeyFile+c.CAFile != "" && (c.CertFile == "" || c.KeyFile == "" || c.CAFile == ""):
		return errors.New("TLS between nodes needs a certificate, its key and the authority that signed it")
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || number == 0 || number == 65535 {
		return "", 0, fmt.Errorf("cluster address %q must be HOST:PORT, with a port from 1 to 65534", address)
	}
	return host, int(number), nil
}

// join makes a server part of the cluster with a name, whose ports are offset from the journal's.
func (c *Cluster) join(options *server.Options, name string, offset int) error {
	// A frozen or cut-off node is dropped within seconds, in place of minutes.
	const pingInterval, pingsOut, user = 2 * time.Second, 3, "parley"
	if options.Cluster.Port != 0 || len(options.Routes) > 0 {
		return errors.New("the NATS configuration has a cluster of its own; leave that out")
	}
	host, port, err := splitAddress(c.Listen)
	if err != nil {
		return err
	}
	// NATS would take a password that starts with $2a$ for a hash.
	secret := hex.EncodeToString([]byte(cmp.Or(c.Secret, "loopback")))
	options.ServerName = c.Node
	options.Cluster = server.ClusterOpts{
		Name:         name,
		Host:         cmp.Or(host, "0.0.0.0"),
		Port:         port + offset,
		Username:     user,
		Password:     secret,
		PingInterval: pingInterval,
		MaxPingsOut:  pingsOut,
	}
	for _, peer := range c.Peers {
		host, port, err = splitAddress(peer)
		if err != nil {
			return err
		}
		options.Routes = append(options.Routes, &url.URL{
			Scheme: "nats-route",
			User:   url.UserPassword(user, secret),
			Host:   net.JoinHostPort(host, strconv.Itoa(port+offset)),
		})
	}
	if c.CertFile == "" {
		return nil
	}
	files := &server.TLSConfigOpts{CertFile: c.CertFile, KeyFile: c.KeyFile, CaFile: c.CAFile}
	config, err := server.GenTLSConfig(files)
	if err != nil {
		return fmt.Errorf("read the cluster's TLS files: %w", err)
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.RootCAs = config.ClientCAs
	options.Cluster.TLSConfig = config
	return nil
}

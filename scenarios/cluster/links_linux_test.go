package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// It looks like a bcrypt hash, which NATS would not take for a password.
const secret = "$2a$11$ a secret: of @ny /form"

func TestUnsafeClustersAreRefused(t *testing.T) {
	t.Parallel()
	hosts := nodes.LoopbackHosts(t)
	node := func(listen string, flags ...string) []string {
		peers := hosts[1].Links + "," + hosts[2].Links
		return append([]string{"--node", "n1", "--cluster", listen, "--peers", peers}, flags...)
	}
	_, port, _ := net.SplitHostPort(hosts[0].Links)
	refuses(t, "--cluster-secret-file", node("0.0.0.0:"+port)...)
	refuses(t, "--cluster-secret-file", node(":"+port, "--cluster-secret-file", write(t, "\n"))...)
	refuses(t, "at least 16 bytes", node(hosts[0].Links, "--cluster-secret-file", write(t, "short"))...)
	refuses(t, "a certificate, its key and the authority", node(hosts[0].Links, "--cluster-cert", write(t, ""))...)
	refuses(t, "two peers", "--node", "n1", "--cluster", hosts[0].Links, "--peers", hosts[0].Links+","+hosts[1].Links)
}

func TestOnlyNodesWithTheSecretAndACertificateJoin(t *testing.T) {
	t.Parallel()
	hosts := nodes.LoopbackHosts(t)
	right := []string{"--cluster-secret-file", write(t, secret)}
	trusted := certify(t, hosts)
	s := startCluster(t, hosts, slices.Concat(right, trusted)...)
	s.Nodes[2].Stop()
	for want, flags := range map[string][]string{
		"Authorization Violation": slices.Concat([]string{"--cluster-secret-file", write(t, secret+"?")}, trusted),
		"certificate":             slices.Concat(right, certify(t, hosts)),
		"authentication error":    right,
	} {
		stranger := nodes.StartNode(t, process.Binary(t), hosts, 2, flags...)
		load.Eventually(t, func(context.Context) error {
			if log := stranger.Log(); !strings.Contains(log, want) {
				return fmt.Errorf("the log does not tell of %q:\n%s", want, log)
			}
			return nil
		})
		s.expectNoService(stranger)
		if log := stranger.Log(); strings.Contains(log, "state rebuilt") || strings.Contains(log, "secret:") {
			t.Errorf("the node has read the journal, or logged its secret:\n%s", log)
		}
		stranger.Kill()
	}

	// As Windows PowerShell saves it.
	utf16 := "\xff\xfe" + strings.Join(strings.Split(secret+"\r\n", ""), "\x00") + "\x00"
	saved := []string{"--cluster-secret-file", write(t, utf16)}
	s.Nodes[2] = nodes.StartNode(t, process.Binary(t), hosts, 2, slices.Concat(saved, trusted)...)
	s.Whole()
}

// certify returns the flags for a certificate that is its own authority.
func certify(t *testing.T, hosts []nodes.Host) []string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, h := range hosts {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(h.Clients))
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	certificate := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	keyFile := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return []string{"--cluster-cert", certificate, "--cluster-ca", certificate, "--cluster-key", keyFile}
}

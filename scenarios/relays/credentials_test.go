package relays

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages/client"
)

func startEmbedded(t *testing.T, configuration, account string) (*actors.Broker, error) {
	path := filepath.Join(t.TempDir(), "nats.conf")
	must(t, os.WriteFile(path, []byte(configuration), 0o600))
	return actors.Start(t.Context(), actors.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", NATSConfig: path, Account: account, Logger: testLogger(t),
	})
}

func TestEmbeddedNATSWithCredentials(t *testing.T) {
	t.Parallel()
	certificate, trust := selfSigned(t)
	ann := nats.UserInfo("ann", "secret")
	const users, system = `users: [{user: ann, password: secret}]`, `SYS: {users: [{user: root, password: root}]}`
	serverTLS := nats.Secure(&tls.Config{RootCAs: trust.RootCAs, MinVersion: tls.VersionTLS12})
	mutualTLSFirst := func(o *nats.Options) error {
		o.TLSHandshakeFirst = true
		return nats.Secure(trust)(o)
	}
	for name, c := range map[string]struct {
		configuration, account string
		// credentials are nil if anyone is let in.
		credentials nats.Option
	}{
		"one user": {`authorization {user: ann, password: secret}`, "", ann},
		"users":    {`authorization {` + users + `}`, "", ann},
		"default rights": {
			`authorization {default_permissions: {publish: {deny: ">"}}, ` +
				`users: [{user: ann, password: secret, permissions: {publish: ">"}}]}`, "", ann,
		},
		"token": {`authorization {token: secret}`, "", nats.Token("secret")},
		"one account": {
			`accounts {A: {jetstream: enabled, ` + users + `}, ` + system + `}, system_account: SYS`, "", ann,
		},
		"chosen account": {
			`accounts {A: {users: [{user: bob, password: b}]}, B: {jetstream: enabled, ` + users + `}}`, "B", ann,
		},
		"account, no JS":    {`accounts {A: {` + users + `}}`, "", ann},
		"system only":       {`accounts {` + system + `}, system_account: SYS`, "", nil},
		"system and a user": {`accounts {` + system + `}, system_account: SYS, authorization {` + users + `}`, "", ann},
		"TLS":               {`tls {` + certificate + `}`, "", serverTLS},
		"mutual TLS first":  {`tls {verify: true, handshake_first: true, ` + certificate + `}`, "", mutualTLSFirst},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, err := startEmbedded(t, c.configuration, c.account)
			must(t, err)
			defer func() { must(t, broker.Stop()) }()
			stranger, err := nats.Connect(broker.URL(), nats.Timeout(300*time.Millisecond))
			stranger.Close()
			if c.credentials != nil && err == nil {
				t.Error("a client without credentials was let in")
			}
			conn, err := nats.Connect(broker.URL(), c.credentials, nats.Timeout(patience))
			must(t, err)
			defer conn.Close()
			streams, err := jetstream.New(conn)
			must(t, err)
			s := &site{
				t:       t,
				ctx:     patient(t),
				streams: streams,
				admin:   client.NewAdmin(conn),
				orders:  client.New(conn, "orders"),
			}
			s.apply(`{"services":{"orders":{}}}`)
			if name == "account, no JS" {
				mustMention(t, s.tryApply(webSource), "has no JetStream")
				return
			}
			s.apply(webSource)
			s.publish("web.a", "1")
			s.expect("a:1")
		})
	}
}

func TestEmbeddedNATSThatTheBrokerCannotJoin(t *testing.T) {
	t.Parallel()
	for want, c := range map[string][2]string{
		"say in which":   {`accounts {A: {}, B: {}}`},
		`no account "C"`: {`accounts {A: {}, B: {}}`, "C"},
		"hashed token":   {`authorization {token: "$2a$11$hash"}`},
	} {
		_, err := startEmbedded(t, c[0], c[1])
		mustMention(t, err, want)
	}
}

// selfSigned returns the server's settings for a new certificate, and a client's for the same one.
func selfSigned(t *testing.T) (string, *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	both := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	both = append(both, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(path, both, 0o600))
	pair, err := tls.X509KeyPair(both, both)
	must(t, err)
	trust := &tls.Config{
		RootCAs:      x509.NewCertPool(),
		Certificates: []tls.Certificate{pair},
		MinVersion:   tls.VersionTLS12,
	}
	trust.RootCAs.AddCert(pair.Leaf)
	return fmt.Sprintf("cert_file: %q, key_file: %[1]q, ca_file: %[1]q", path), trust
}

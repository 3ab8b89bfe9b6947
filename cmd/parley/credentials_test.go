package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/rogpeppe/go-internal/testscript"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issueCredentials writes, for the names good and bad, NAME.nk, NAME.creds, and NAME.pem with its
// NAME.key. A server with nkey.conf or operator.conf admits only the good.
func issueCredentials(ts *testscript.TestScript, _ bool, _ []string) {
	write := func(name string, content []byte) { ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600)) }
	for _, name := range []string{"bad", "good"} {
		operator := must(nkeys.CreateOperator())
		account := must(nkeys.CreateAccount())
		user := must(nkeys.CreateUser())
		accountID, userID := must(account.PublicKey()), must(user.PublicKey())
		write(name+".nk", must(user.Seed()))
		userJWT := must(jwt.NewUserClaims(userID).Encode(account))
		write(name+".creds", must(jwt.FormatUserConfig(userJWT, must(user.Seed()))))
		write("nkey.conf", fmt.Appendf(nil, "authorization { users = [{nkey: %s}] }", userID))
		operatorJWT := must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator))
		accountJWT := must(jwt.NewAccountClaims(accountID).Encode(operator))
		write("operator.conf", fmt.Appendf(nil, "operator: %q\nresolver: MEMORY\nresolver_preload: {%s: %q}",
			operatorJWT, accountID, accountJWT))

		// It serves as authority, server and client alike.
		public, private, err := ed25519.GenerateKey(rand.Reader)
		ts.Check(err)
		certificate := &x509.Certificate{
			NotAfter:              time.Now().Add(time.Hour),
			IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
			IsCA:                  true,
			BasicConstraintsValid: true,
		}
		certificate.Subject.CommonName = name
		signed := must(x509.CreateCertificate(rand.Reader, certificate, certificate, public, private))
		write(name+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
		key := must(x509.MarshalPKCS8PrivateKey(private))
		write(name+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	}
}

func natsServer(ts *testscript.TestScript, _ bool, args []string) {
	options := &server.Options{}
	ts.Check(options.ProcessConfigString(os.Expand(ts.ReadFile(args[0]), ts.Getenv)))
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	running := must(server.NewServer(options))
	running.Start()
	ts.Defer(running.Shutdown)
	if !running.ReadyForConnections(time.Minute) {
		ts.Fatalf("the NATS server did not start")
	}
	ts.Setenv("NATS_URL", "nats://"+running.Addr().String())
}

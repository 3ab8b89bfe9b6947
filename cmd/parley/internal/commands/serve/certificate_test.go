package serve

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// writeCertificate puts a new certificate and its key in one file.
func writeCertificate(t *testing.T, path string, serial int64) {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	content := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	content = append(content, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := errors.Join(keyErr, signErr, encodeErr, os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "api.pem")
		files := newCertificateFiles(path, path, slog.New(slog.DiscardHandler))
		expectAfterAMinute := func(serial int64) {
			t.Helper()
			time.Sleep(time.Minute)
			if served, err := files.get(nil); err != nil || served.Leaf.SerialNumber.Int64() != serial {
				t.Fatalf("certificate %d is not served (%v)", serial, err)
			}
		}
		writeCertificate(t, path, 1)
		expectAfterAMinute(1)
		if err := os.WriteFile(path, []byte("half written"), 0o600); err != nil {
			t.Fatal(err)
		}
		expectAfterAMinute(1)
		writeCertificate(t, path, 2)
		expectAfterAMinute(2)
	})
}

package access

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

func TestTheAPIIsServedOverTLS(t *testing.T) {
	// This lends its certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	s := process.Serve(t, "--api", "127.0.0.1:0",
		"--api-cert", write("CERTIFICATE", lender.Certificate().Raw), "--api-key", write("PRIVATE KEY", key))
	s.Apply(catalog)

	address, isSecured := strings.CutPrefix(s.API(), "https://")
	if !isSecured {
		t.Fatalf("the API is at %s", s.API())
	}
	for scheme, want := range map[string]int{"https://": http.StatusOK, "http://": http.StatusBadRequest} {
		response, err := lender.Client().Post(scheme+address+"/v1/post/orders", "text/plain", nil)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s gave %s", scheme, response.Status)
		}
	}
}

package serve

import (
	"crypto/tls"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// certificateFiles reads a certificate again from time to time, so that renewing it needs no restart.
type certificateFiles struct {
	certPath, keyPath string
	log               *slog.Logger
	reloads           rate.Sometimes
	current           atomic.Pointer[tls.Certificate]
}

func newCertificateFiles(certPath, keyPath string, log *slog.Logger) *certificateFiles {
	return &certificateFiles{
		certPath: certPath, keyPath: keyPath, log: log, reloads: rate.Sometimes{Interval: time.Minute},
	}
}

func (c *certificateFiles) load() error {
	loaded, err := tls.LoadX509KeyPair(c.certPath, c.keyPath)
	if err == nil {
		c.current.Store(&loaded)
	}
	return err
}

func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.reloads.Do(func() {
		// A renewal may have written only one of the two files so far.
		if err := c.load(); err != nil {
			c.log.Warn("the API's certificate cannot be read, so the last one stays in use", "error", err)
		}
	})
	return c.current.Load(), nil
}

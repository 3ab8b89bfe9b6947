package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/httpapi"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/persistence/embedded"
)

// apiFlags are those of the HTTP API.
type apiFlags struct {
	API       string         `group:"HTTP API" name:"api" env:"PARLEY_API" placeholder:"HOST:PORT" help:"Address for the HTTP API and webhooks; port 0 picks a free one (default: none)."`
	APICert   input.NonEmpty `group:"HTTP API" name:"api-cert" and:"api-tls" placeholder:"FILE" help:"Serve it over TLS, with this certificate. A renewed one is picked up within a minute."`
	APIKey    input.NonEmpty `group:"HTTP API" name:"api-key" and:"api-tls" placeholder:"FILE" help:"Its private key."`
	APIProxy  bool           `group:"HTTP API" name:"api-proxy" help:"State that callers come through a proxy, which does the TLS."`
	APIHeader []string       `group:"HTTP API" name:"api-header" placeholder:"NAME" help:"Further headers that travel with a post, a call and its answer."`
	Webhooks  input.NonEmpty `group:"HTTP API" placeholder:"FILE" help:"Webhooks to take there, in YAML."`
}

// apiServer holds its port from before the broker starts, so that a clash is found at once. Its zero value is off.
type apiServer struct {
	url      string
	listener net.Listener
	config   httpapi.Config
	server   *httpapi.Server
}

func (f *apiFlags) listenAPI(ctx context.Context, log *slog.Logger) (*apiServer, error) {
	if f.API == "" {
		if f.APICert != "" || f.APIProxy || f.APIHeader != nil || f.Webhooks != "" {
			return nil, errors.New("the HTTP API has settings and no address; give --api HOST:PORT")
		}
		return &apiServer{}, nil
	}
	host, _, err := net.SplitHostPort(f.API)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the API on %q: give --api HOST:PORT", f.API)
	}
	isLoopback := embedded.IsLoopback(host)
	if !isLoopback && f.APICert == "" && !f.APIProxy {
		return nil, fmt.Errorf("will not serve the API on %s without TLS: give --api-cert and --api-key, "+
			"or --api-proxy if a proxy does the TLS, or a loopback address", f.API)
	}
	s := &apiServer{config: httpapi.Config{Public: !isLoopback || f.APIProxy, Headers: f.APIHeader, Logger: log}}
	if f.Webhooks != "" {
		s.config.Webhooks, err = httpapi.ReadWebhooks(string(f.Webhooks))
		if err != nil {
			return nil, err
		}
	}
	secured, err := f.tlsConfig(log)
	if err != nil {
		return nil, err
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", f.API)
	if err != nil {
		return nil, fmt.Errorf("serve the API: %w: choose another address with --api HOST:PORT", err)
	}
	s.url = "http://" + s.listener.Addr().String()
	if secured != nil {
		s.url = "https://" + s.listener.Addr().String()
		s.listener = tls.NewListener(s.listener, secured)
	}
	return s, nil
}

// tlsConfig returns nil for plain HTTP.
func (f *apiFlags) tlsConfig(log *slog.Logger) (*tls.Config, error) {
	if f.APICert == "" {
		return nil, nil
	}
	files := newCertificateFiles(string(f.APICert), string(f.APIKey), log)
	if err := files.load(); err != nil {
		return nil, fmt.Errorf("read --api-cert and --api-key: %w", err)
	}
	return &tls.Config{GetCertificate: files.get}, nil
}

// serve answers in the background until close.
func (s *apiServer) serve(broker *actors.Broker, name string) (err error) {
	if s.listener == nil {
		return nil
	}
	s.config.Broker = name
	s.config.Connect = broker.ConnectGuest
	s.server, err = httpapi.New(s.config)
	if errors.Is(err, httpapi.ErrOpen) {
		return fmt.Errorf("will not serve the API to other machines: %w; give NATS users, as docs/access.md shows", err)
	} else if err != nil {
		return fmt.Errorf("serve the API: %w", err)
	}
	go func() {
		if err := s.server.Serve(s.listener); err != nil {
			s.config.Logger.Error("the API is no longer served", "error", err)
		}
	}()
	return nil
}

// close answers the requests that are under way. Closing again does nothing.
func (s *apiServer) close() {
	if s.server != nil {
		s.server.Stop()
	}
	if s.listener != nil {
		_ = s.listener.Close() // Stop has done so, if it came to serving.
	}
}

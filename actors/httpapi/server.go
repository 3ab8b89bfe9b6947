// Package httpapi serves a broker's subjects over HTTP, and takes webhooks, as docs/http.md describes.
//
// It has no rights and no rules of its own. Each request goes to NATS under its caller's credentials, and the
// broker's reply is the response.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/parley/parley/messages"
)

// ErrOpen means that a public server would let in anyone who can reach it.
var ErrOpen = errors.New("NATS lets in callers who have no credentials")

// Config describes a server. Only Connect is needed.
type Config struct {
	// Connect reaches the broker's NATS with no credentials but those in the options, as
	// actors.Broker.ConnectGuest does.
	Connect func(...nats.Option) (*nats.Conn, error)
	// Broker is its name in subjects, by default "main".
	Broker string
	// Public is for a server that other machines reach, also through a proxy. NATS must then ask for credentials.
	// Any other server answers only to localhost and loopback addresses, but for signed webhooks.
	Public bool
	// Headers travel with a post, a call and its answer, beside Parley's own and those of a trace.
	Headers []string
	// Webhooks are served at /v1/webhook/NAME.
	Webhooks map[string]Webhook
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Server translates HTTP requests to a broker's subjects.
type Server struct {
	subjects messages.Subjects
	public   bool
	// messageHeaders travel with a post or call, and answerHeaders come back from a call.
	messageHeaders, answerHeaders headerList
	webhooks                      map[string]*webhook
	links                         *linkPool
	connections                   *connections
	// The sender of a signed body is unknown until all of it is read, so signed bodies have a budget of their own.
	requestBudget, signedBudget, replyBudget *byteBudget
	origins                                  http.CrossOriginProtection
	web                                      http.Server
	// stopping ends the requests that wait for work or for an answer.
	stopping context.Context
	stop     context.CancelFunc
	logger   *slog.Logger
	// warnings keeps senders from flooding the log.
	warnings rate.Sometimes
}

// New checks the configuration, and tries the credentials of each webhook.
func New(config Config) (*Server, error) { return newServer(config, defaultLimits) }

func newServer(config Config, bounds limits) (*Server, error) {
	s := &Server{
		subjects:      messages.Subjects(cmp.Or(config.Broker, messages.DefaultBroker)),
		public:        config.Public,
		webhooks:      map[string]*webhook{},
		links:         newLinkPool(config.Connect, bounds),
		connections:   newConnections(bounds.connections),
		requestBudget: newByteBudget(bounds.heldBytes),
		signedBudget:  newByteBudget(bounds.heldBytes),
		replyBudget:   newByteBudget(bounds.heldBytes),
		logger:        cmp.Or(config.Logger, slog.Default()),
		warnings:      rate.Sometimes{Interval: time.Minute},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	// HTTP/2 would multiply every bound by the streams of a connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	s.web = http.Server{
		Handler:           http.HandlerFunc(s.respond),
		Protocols:         &protocols,
		ConnState:         s.connections.track,
		ConnContext:       withConnection,
		MaxHeaderBytes:    messages.MaxHeaderBytes,
		ReadHeaderTimeout: bounds.headerTime,
		ReadTimeout:       bounds.transferTime,
		WriteTimeout:      bounds.transferTime,
		IdleTimeout:       idleTime,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug),
	}
	if err := s.configure(config); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) configure(config Config) error {
	listed, err := listHeaders(config.Headers)
	if err != nil {
		return err
	}
	s.messageHeaders = listed.with(addressHeaders...)
	s.answerHeaders = listed.with(messages.HeaderType)
	if config.Public {
		if err := checkGuarded(config.Connect); err != nil {
			return err
		}
	}
	for name, described := range config.Webhooks {
		if err := s.addWebhook(name, described); err != nil {
			return fmt.Errorf("webhook %s: %w", messages.Quote(name), err)
		}
	}
	return nil
}

// checkGuarded tries it, since NATS says that it asks for credentials even if only its system account does.
func checkGuarded(connect func(...nats.Option) (*nats.Conn, error)) error {
	conn, err := connect(nats.Name("parley checks that credentials are needed"))
	switch {
	case err == nil:
		conn.Close()
		return ErrOpen
	case errors.Is(err, nats.ErrAuthorization):
		return nil
	default:
		return fmt.Errorf("connect to NATS: %w", err)
	}
}

// Serve answers requests until Stop, and then returns nil. For TLS, give it a listener from [crypto/tls].
func (s *Server) Serve(listener net.Listener) error {
	err := s.web.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Stop ends long polls and calls, gives other requests a few seconds, and closes all connections. Call it
// before the broker stops.
func (s *Server) Stop() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	if s.web.Shutdown(ctx) != nil {
		_ = s.web.Close() // Those who are left learn it from their connections.
	}
	s.links.close()
}

package webserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence/embedded"
)

const (
	// Off is the value of --http that serves nothing.
	Off = "off"
	// TokenFile is in the data directory, and holds the console's password if none was given.
	TokenFile = "console-token"
)

// ErrAddress tells that nothing can be served on the address.
var ErrAddress = errors.New("choose another address with --http HOST:PORT")

// Flags are those of serve's HTTP server.
type Flags struct {
	HTTP string `name:"http" env:"PARLEY_HTTP" default:"127.0.0.1:8422" placeholder:"HOST:PORT" help:"Address for the console, metrics and health checks; port 0 picks a free one, and \"off\" serves none (default: 127.0.0.1:8422)."`
	Access
}

// Access says whom an HTTP server answers.
type Access struct {
	HTTPPassword     string         `name:"http-password" env:"PARLEY_HTTP_PASSWORD" placeholder:"TEXT" help:"Asked for there, with any user name, by all but the health checks. Needed beyond loopback."`
	HTTPPasswordFile input.NonEmpty `name:"http-password-file" placeholder:"FILE" help:"Holds that password, and takes its place."`
	HTTPHost         []string       `name:"http-host" env:"PARLEY_HTTP_HOST" placeholder:"NAME" help:"Names by which browsers reach the console, beside localhost and its own address."`
}

// Server holds its port from before the broker starts, so that a clash is found at once.
type Server struct {
	http.Server
	// listener is nil if HTTP is off.
	listener net.Listener
	Password string
	Hosts    []string
	// PasswordName tells whoever lacks it where to find one that was made for them.
	PasswordName string
	// hangUp ends what the handler has started.
	hangUp func()
}

// Listen takes the port. Beyond loopback it needs a password.
func (f *Flags) Listen(ctx context.Context) (*Server, error) {
	s := &Server{Password: f.HTTPPassword, hangUp: func() {}, Server: http.Server{
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}}
	if f.HTTP == Off {
		return s, nil
	}
	host, _, err := net.SplitHostPort(f.HTTP)
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP on %q: %w", f.HTTP, ErrAddress)
	}
	for _, given := range f.HTTPHost {
		if _, err := console.HostName(given); err != nil {
			return nil, fmt.Errorf("--http-host: %w", err)
		}
	}
	s.Hosts = append([]string{host}, f.HTTPHost...)
	if f.HTTPPasswordFile != "" {
		s.Password, err = ReadPassword(string(f.HTTPPasswordFile))
		if err != nil {
			return nil, err
		}
	}
	if s.Password == "" && !embedded.IsLoopback(host) {
		const text = "will not serve HTTP on %s: %w; set PARLEY_HTTP_PASSWORD, or give --http a loopback address"
		return nil, fmt.Errorf(text, f.HTTP, embedded.ErrExposed)
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", f.HTTP)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w: %w", err, ErrAddress)
	}
	return s, nil
}

// URL is empty if HTTP is off.
func (s *Server) URL() string {
	if s.listener == nil {
		return ""
	}
	return "http://" + s.listener.Addr().String()
}

// Serve answers in the background until Close.
func (s *Server) Serve(handler http.Handler, log *slog.Logger) {
	s.Handler = askPassword(s.Password, cmp.Or(s.PasswordName, "the HTTP password"), handler)
	s.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	go func() {
		if err := s.Server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("HTTP is no longer served", "error", err)
		}
	}()
}

// Close gives up the port, and ends all requests.
func (s *Server) Close() {
	if s.listener != nil {
		// The process is about to end, so their errors change nothing.
		_ = s.Server.Close()
		_ = s.listener.Close()
	}
	s.hangUp()
}

// ReadPassword returns the password that a file holds.
func ReadPassword(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	password := strings.TrimSpace(string(content))
	if password == "" {
		return "", fmt.Errorf("%s holds no password", path)
	}
	return password, nil
}

// askPassword refuses with words that ask for what, which tells where the password is from.
func askPassword(password, what string, next http.Handler) http.Handler {
	if password == "" {
		return next
	}
	// Digests have one length, so the time of a comparison tells nothing.
	want := sha256.Sum256([]byte(password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		got := sha256.Sum256([]byte(given))
		isHealthCheck := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if subtle.ConstantTimeCompare(got[:], want[:]) == 1 || isHealthCheck {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="Parley", charset="UTF-8"`)
		http.Error(w, "give "+what+", with any user name", http.StatusUnauthorized)
	})
}

// ServeBroker serves a broker's console, metrics and health checks. A token guards only the console.
func (s *Server) ServeBroker(ctx context.Context, broker *actors.Broker, name, token string, log *slog.Logger) error {
	if s.listener == nil {
		return nil
	}
	// The broker's own connection already logs what happens to NATS.
	conn, err := broker.Connect(nats.Name("parley console"), nats.DisconnectErrHandler(nil), nats.ReconnectHandler(nil))
	if err != nil {
		return fmt.Errorf("connect the console: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	s.hangUp = func() {
		stop()
		conn.Close()
	}
	admin := client.NewAdmin(conn,
		client.WithBroker(name), client.WithOneBroker(), client.WithInstance("console"), client.WithoutWaiting())
	mux := http.NewServeMux()
	checks := broker.Handler()
	for _, path := range []string{"/metrics", "/healthz", "/readyz"} {
		mux.Handle(path, checks)
	}
	mux.HandleFunc("/v1/", pointToAPI)
	pages := console.New(ctx, console.Config{
		Broker: name, Admin: admin, Journal: broker.Journal, Hosts: s.Hosts,
		Room: broker.HistoryRoom(), OnTrim: broker.OnTrim,
	})
	const tokenName = "the password in the file " + TokenFile + " of the broker's data directory"
	mux.Handle("/", askPassword(token, tokenName, pages))
	s.Serve(mux, log)
	return nil
}

// pointToAPI answers a caller who has taken the console's address for that of the HTTP API.
func pointToAPI(w http.ResponseWriter, _ *http.Request) {
	const text = "this is the console's address; the HTTP API has its own, which parley serve --api HOST:PORT sets"
	http.Error(w, text, http.StatusNotFound)
}

// KeepToken returns the token in a file, which it makes if there is none.
func KeepToken(path string) (string, error) {
	// An empty file is what a crash leaves of one that was being made.
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600); err != nil {
			return "", fmt.Errorf("keep the console's token: %w", err)
		}
	}
	return ReadPassword(path)
}

// ConsoleAddress is what a command prints once its console answers.
type ConsoleAddress struct {
	Console  string `json:"console"`
	Password string `json:"password,omitzero"`
	URL      string `json:"url,omitzero"`
}

// Require refuses --http off, for a command that only shows the console.
func Require(address string) error {
	if address == Off {
		return errors.New("the console needs --http HOST:PORT")
	}
	return nil
}

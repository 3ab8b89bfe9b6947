package httpapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// patience ends long after anything that works.
const patience = 30 * time.Second

// rig is a broker with the service a, and an API before it.
type rig struct {
	*testing.T
	broker  *actors.Broker
	admin   *client.Admin
	server  *Server
	address string
	client  http.Client
}

func newRig(t *testing.T, config Config, bounds limits) *rig {
	r := startBroker(t, nil)
	r.serve(config, bounds)
	return r
}

// startBroker serves on an outside NATS if it is given one.
func startBroker(t *testing.T, outside *nats.Conn) *rig {
	return startNamedBroker(t, messages.DefaultBroker, outside, messages.Service{})
}

func startNamedBroker(t *testing.T, name string, outside *nats.Conn, a messages.Service) *rig {
	r := &rig{T: t, client: http.Client{Transport: &http.Transport{}, Timeout: patience}}
	config := actors.Config{Broker: name, DataDir: t.TempDir(), NATS: outside, Logger: slog.New(slog.DiscardHandler)}
	if outside == nil {
		config.Listen = "127.0.0.1:0"
	}
	var err error
	r.broker, err = actors.Start(t.Context(), config)
	r.check(err)
	t.Cleanup(func() { r.check(r.broker.Stop()) })
	conn, err := r.broker.Connect()
	r.check(err)
	t.Cleanup(conn.Close)
	r.admin = client.NewAdmin(conn, client.WithBroker(name))
	_, err = r.admin.Apply(t.Context(), messages.Apply{Catalog: messages.Catalog{
		Services: map[string]messages.Service{"a": a, "//example.com/Orders": {}},
	}})
	r.check(err)
	return r
}

func (r *rig) serve(config Config, bounds limits) {
	config.Connect = r.broker.ConnectGuest
	var err error
	r.server, err = newServer(config, bounds)
	r.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	r.address = listener.Addr().String()
	go func() { _ = r.server.Serve(listener) }()
	r.Cleanup(r.server.Stop)
	r.Cleanup(r.client.CloseIdleConnections)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// outcome is a response, or the error that took its place.
type outcome struct {
	// text is the status and the body.
	text   string
	header http.Header
}

func (o outcome) body() []byte { return []byte(o.text[len("200 "):]) }

// send takes headers as "Name: value". It may run on any goroutine.
func (r *rig) send(ctx context.Context, method, path string, body io.Reader, headers ...string) outcome {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+r.address+path, body)
	if err != nil {
		return outcome{text: err.Error()}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		return outcome{text: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return outcome{text: err.Error()}
	}
	return outcome{text: fmt.Sprintf("%d %s", response.StatusCode, content), header: response.Header}
}

func (r *rig) post(path, body string, headers ...string) outcome {
	return r.send(r.Context(), http.MethodPost, path, strings.NewReader(body), headers...)
}

// begin posts in the background.
func (r *rig) begin(ctx context.Context, path, body string, headers ...string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- r.send(ctx, http.MethodPost, path, strings.NewReader(body), headers...) }()
	return done
}

// expect wants a status, and a text somewhere in the body.
func (r *rig) expect(got outcome, status int, part string) {
	r.Helper()
	if !strings.HasPrefix(got.text, fmt.Sprint(status)) || !strings.Contains(got.text, part) {
		r.Errorf("got %.300s; want %d with %s", got.text, status, part)
	}
}

// receive waits for a delivery to a.
func (r *rig) receive() messages.Delivery {
	r.Helper()
	got := r.post("/v1/api/receive/a", `{"wait":"20s"}`)
	var reply messages.Reply
	if messages.Decode(got.body(), &reply) != nil || len(reply.Deliveries) != 1 {
		r.Fatalf("nothing was delivered: %.300s", got.text)
	}
	return reply.Deliveries[0]
}

func (r *rig) status() messages.ServiceStatus {
	r.Helper()
	status, err := r.admin.Status(r.Context(), messages.StatusQuery{Service: "a"})
	r.check(err)
	return status.Services[0]
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// rawClient writes and reads at a pace of its own.
type rawClient struct {
	*net.TCPConn
	reader *bufio.Reader
}

func (r *rig) dial(text string) rawClient {
	r.Helper()
	conn, err := net.Dial("tcp", r.address)
	r.check(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.check(conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	r.check(err)
	return rawClient{conn.(*net.TCPConn), bufio.NewReader(conn)}
}

// head is that of a POST with a body of this length.
func head(path string, length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", path, length)
}

// firstLine is empty if the connection is closed first.
func (c rawClient) firstLine() string {
	line, err := c.reader.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "the connection is still open"
	}
	return strings.TrimSpace(line)
}

package process

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Connect returns a connection that outlasts restarts, until the end of the test.
func (s *Server) Connect(options ...nats.Option) *nats.Conn {
	s.tb.Helper()
	// A stall outlasts the default two seconds, and the first connection is tried only once.
	options = append([]nats.Option{nats.Timeout(patience)}, options...)
	options = append(options,
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	conn, err := nats.Connect(s.URL(), options...)
	s.must(err)
	s.tb.Cleanup(conn.Close)
	return conn
}

// Apply applies a catalog, given as JSON, and returns the operator's client that did it.
func (s *Server) Apply(catalog string, options ...nats.Option) *client.Admin {
	s.tb.Helper()
	var request messages.Apply
	s.must(json.Unmarshal([]byte(catalog), &request))
	admin := client.NewAdmin(s.Connect(options...))
	_, err := admin.Apply(s.tb.Context(), request)
	s.must(err)
	return admin
}

// Get returns the status and the body of a page of the HTTP server.
func (s *Server) Get(path string) (status int, body string) {
	s.tb.Helper()
	return s.GetAs("", path)
}

// GetAs is [Server.Get] with a password.
func (s *Server) GetAs(password, path string) (status int, body string) {
	s.tb.Helper()
	request, err := http.NewRequestWithContext(s.tb.Context(), http.MethodGet, s.httpURL+path, nil)
	s.must(err)
	request.SetBasicAuth("", password)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(data)
}

// Metrics returns the server's metrics, by their names with labels.
func (s *Server) Metrics() map[string]float64 {
	s.tb.Helper()
	_, page := s.Get("/metrics")
	values, err := ParseMetrics(page)
	s.must(err)
	return values
}

// ParseMetrics returns the values on a page for Prometheus, by their names with labels.
func ParseMetrics(page string) (map[string]float64, error) {
	values := map[string]float64{}
	for line := range strings.Lines(page) {
		if cut := strings.LastIndex(line, " "); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut+1:]), 64)
			if err != nil {
				return nil, err
			}
			values[line[:cut]] = value
		}
	}
	return values, nil
}

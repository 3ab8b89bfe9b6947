package benchmarks

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

const postPath = "/v1/post/" + service

// BenchmarkHTTP goes beside BenchmarkNATS, whose posts are the same.
func BenchmarkHTTP(b *testing.B) {
	const count = 64
	b.Run("posts, 64 callers", func(b *testing.B) {
		s := newSite(b, plainCatalog, "--api", "127.0.0.1:0")
		transport := &http.Transport{MaxIdleConnsPerHost: count, DisableCompression: true}
		defer transport.CloseIdleConnections()
		s.measure(b, callers(count, 1, func(ctx context.Context, _ int) error {
			body := bytes.NewReader(small().JSON)
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.API()+postPath, body)
			if err != nil {
				return err
			}
			return finish(transport.RoundTrip(request))
		}))
	})
	// These callers leave more of the machine to the broker, as those on other machines would.
	b.Run("posts, 64 callers on plain sockets", func(b *testing.B) {
		s := newSite(b, plainCatalog, "--api", "127.0.0.1:0")
		var conns [count]net.Conn
		var readers [count]*bufio.Reader
		for i := range count {
			conn, err := net.Dial("tcp", strings.TrimPrefix(s.API(), "http://"))
			must(b, err)
			b.Cleanup(func() { _ = conn.Close() })
			conns[i] = conn
			readers[i] = bufio.NewReader(conn)
		}
		s.measure(b, callers(count, 1, func(_ context.Context, caller int) error {
			const request = "POST " + postPath + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
			body := []byte(small().JSON)
			if _, err := fmt.Fprintf(conns[caller], request, len(body), body); err != nil {
				return err
			}
			return finish(http.ReadResponse(readers[caller], nil))
		}))
	})
	row(b, "calls to work --url, 64 callers", func(b *testing.B, s *site) {
		handler := httptest.NewServer(http.HandlerFunc(answerRequest))
		defer handler.Close()
		ctx := context.WithoutCancel(b.Context())
		work := s.command(ctx, b, "work", service, "--url", handler.URL, "--max-readers", "64")
		must(b, work.Start())
		defer func() { must(b, errors.Join(work.Process.Signal(os.Interrupt), work.Wait())) }()
		s.clients = append(s.clients, work.Process.Pid)
		s.measure(b, s.calls(64, smallBytes))
	})
}

// finish reads a response, which must be one of success.
func finish(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("refused: %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// answerRequest sends a message back, and ends its dialog.
func answerRequest(w http.ResponseWriter, r *http.Request) {
	var turn struct {
		Message struct {
			Handle string
			Body   json.RawMessage
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&turn); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, _ = fmt.Fprintf(w, `{"ops":[{"op":"send","handle":%q,"body":%s},{"op":"end","handle":%[1]q}]}`,
		turn.Message.Handle, []byte(turn.Message.Body))
}

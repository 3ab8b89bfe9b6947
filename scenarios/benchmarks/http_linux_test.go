package benchmarks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

// BenchmarkHTTP goes beside BenchmarkNATS, whose posts are the same.
func BenchmarkHTTP(b *testing.B) {
	b.Run("posts, 64 callers", func(b *testing.B) {
		s := newSite(b, plainCatalog, "--api", "127.0.0.1:0")
		transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
		defer transport.CloseIdleConnections()
		url := s.API() + "/v1/post/" + service
		s.measure(b, callers(64, 1, func(ctx context.Context, _ int) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(small().JSON))
			if err != nil {
				return err
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, response.Body)
			if response.StatusCode != http.StatusOK {
				err = fmt.Errorf("refused: %s", response.Status)
			}
			return errors.Join(err, response.Body.Close())
		}))
	})
	row(b, "calls to work --url, 64 callers", func(b *testing.B, s *site) {
		handler := httptest.NewServer(http.HandlerFunc(answerRequest))
		defer handler.Close()
		work := s.command(context.WithoutCancel(b.Context()), b, "work", service, "--url", handler.URL, "--max-readers", "64")
		must(b, work.Start())
		defer func() { must(b, errors.Join(work.Process.Signal(os.Interrupt), work.Wait())) }()
		s.clients = append(s.clients, work.Process.Pid)
		s.measure(b, s.calls(64, smallBytes))
	})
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

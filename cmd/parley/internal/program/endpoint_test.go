package program_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/program"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

func endpoint(t *testing.T, config program.Config, serve http.HandlerFunc) (*program.Program, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	config.URL = server.URL + "/turns?key=hush"
	posting, err := program.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(posting.Close)
	return posting, server
}

func responding(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestResponses(t *testing.T) {
	const set = `[{"op":"set_state","value":1}]`
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, test := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"operations":       {responding(200, `{"turn":1,"ops":`+set+`}`), set},
		"no turn, any 2xx": {responding(201, "\uFEFF{\r\n\"ops\":"+set+"\r\n}\r\n"), set},
		"rollback":         {responding(200, `{"rollback":{"reason":"no stock"}}`), "failed: no stock"},
		"another turn":     {responding(200, `{"turn":2,"ops":[]}`), "not the delivery's"},
		"empty":            {responding(204, ""), "an answer is a JSON object"},
		"a page":           {responding(200, "<html>"), `"<html>": an answer is a JSON object`},
		"other JSON":       {responding(200, `{"ok":true}`), `unknown field "ok"`},
		"max_turns":        {responding(200, `{"max_turns":2}`), "--max-readers"},
		"too long":         {responding(200, strings.Repeat(" ", 13<<20)+`{"ops":[]}`), "at most"},
		"an error":         {responding(500, `{"ops":[]}`), `500 Internal Server Error: {"ops":[]}`},
		"a crash":          {hangUp, "no whole answer"},
		"endless commands": {responding(200, `{"shared":{"command":"TryGetValue","key":"k"}}`), "may run 64 commands"},
	} {
		posting, _ := endpoint(t, program.Config{}, test.serve)
		got := outcome(t.Context(), posting, messages.Message{Type: "t"})
		if !strings.Contains(got, test.want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %.300s; want %s", name, got, test.want)
		}
	}
}

func TestATurnIsPostedAgainWithTheResultsOfItsCommands(t *testing.T) {
	const parent = "00-11111111111111111111111111111111-2222222222222222-01"
	posting, _ := endpoint(t, program.Config{Token: "t"}, func(w http.ResponseWriter, r *http.Request) {
		var turn handler.Turn
		body, _ := io.ReadAll(r.Body)
		if err := messages.Decode(body, &turn); err != nil || string(turn.State) != "7" || turn.Trace.Parent != parent {
			t.Errorf("got %s (%v)", body, err)
		}
		if r.Header.Get("Authorization") != "Bearer t" || r.Header.Get("Traceparent") != parent ||
			r.Header["Idempotency-Key"] != nil {
			t.Errorf("the headers are %v", r.Header)
		}
		if len(turn.Shared) < 2 {
			_, _ = io.WriteString(w, `{"shared":{"command":"Increment","key":"k","ttl":"1h"}}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"ops":[{"op":"set_state","value":[%s,%s]}]}`,
			[]byte(turn.Shared[0].Value), []byte(turn.Shared[1].Value))
	})
	got := outcome(t.Context(), posting, messages.Message{Type: "t", Headers: messages.Headers{"traceparent": parent}})
	if strings.Count(got, "Increment") != 2 || !strings.Contains(got, `"value":[42,43]`) {
		t.Errorf("got %s", got)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var requests atomic.Int64
	posting, _ := endpoint(t, program.Config{}, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	got := outcome(t.Context(), posting, messages.Message{Type: "t"})
	if !strings.Contains(got, "redirects are not followed") || requests.Load() != 1 {
		t.Errorf("got %s after %d requests", got, requests.Load())
	}
}

func failure(ctx context.Context, posting worker.Handler) error {
	delivery := messages.Delivery{Messages: []messages.Message{{Type: "t"}}}
	_, err := worker.Rerun(ctx, posting, worker.Recording{Delivery: delivery})
	return err
}

// It is not parallel: while another test starts a process, the child keeps a closed listener open.
func TestAnEndpointThatTakesNoWorkCostsNoAttempt(t *testing.T) {
	stopped, server := endpoint(t, program.Config{}, responding(200, `{"ops":[]}`))
	if err := failure(t.Context(), stopped); err != nil {
		t.Fatal(err)
	}
	server.Close()
	overloaded, _ := endpoint(t, program.Config{}, responding(503, ""))
	for _, posting := range []*program.Program{stopped, overloaded} {
		if err := failure(t.Context(), posting); !errors.Is(err, worker.ErrNotForMe) {
			t.Errorf("got %v", err)
		}
	}
	needed, _ := endpoint(t, program.Config{MustBeUp: true}, responding(429, ""))
	if err := failure(t.Context(), needed); !errors.Is(err, program.ErrCannotStart) {
		t.Errorf("got %v", err)
	}
}

func TestAWrongAddressOrTokenCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for _, status := range []int{301, 401, 403, 404, 405} {
		posting, _ := endpoint(t, program.Config{MustBeUp: true}, responding(status, ""))
		err := failure(t.Context(), posting)
		if !errors.Is(err, program.ErrCannotStart) || !strings.Contains(err.Error(), "--url") {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

// It is not parallel, since it too closes a listener.
func TestAMessageThatCrashesItsEndpointUsesUpItsAttempts(t *testing.T) {
	// serve returns the address of a server that dies of the second request that it gets.
	serve := func(address string) string {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		var requests atomic.Int64
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) == 2 {
				_ = listener.Close()
				panic(http.ErrAbortHandler)
			}
			responding(200, `{"ops":[]}`)(w, r)
		})}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		return listener.Addr().String()
	}
	address := serve("127.0.0.1:0")
	posting, err := program.New(program.Config{URL: "http://" + address, MustBeUp: true})
	if err != nil {
		t.Fatal(err)
	}
	defer posting.Close()
	// The harmless message leaves a connection open, as other traffic would.
	crash := func() string {
		outcome(t.Context(), posting, messages.Message{ID: "harmless", Type: "t"})
		return outcome(t.Context(), posting, messages.Message{ID: "fatal", Type: "t"})
	}
	crash()
	serve(address)
	if got := crash(); !strings.Contains(got, "no whole answer") {
		t.Errorf("the second crash gave %s", got)
	}
}

func TestASlowEndpointFailsItsTurn(t *testing.T) {
	t.Parallel()
	posting, _ := endpoint(t, program.Config{TurnTimeout: time.Second}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	err := failure(t.Context(), posting)
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, worker.ErrNotForMe) {
		t.Errorf("got %v", err)
	}
}

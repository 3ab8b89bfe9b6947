package httpapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/parley/parley/messages"
)

func TestRequestsThatNoSubjectCouldTakeAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	for _, test := range []struct {
		path, header string
		status       int
		want         string
	}{
		{path: "/", status: 404, want: "/v1/post/SERVICE"},
		{path: "/v1/admin/status", status: 404},
		{path: "/v1/admin/status/a", status: 404},
		{path: "/v1/route/eu", status: 404},
		{path: "/v1/post/", status: 404},
		{path: "/v1/api/commit", status: 404},
		{path: "/v1/api/commit.a/b", status: 404},
		{path: "/v1/post/a%20_INBOX.x%201%0D%0A", status: 400, want: "cannot end a NATS subject"},
		{path: "/v1/post/*", status: 400, want: "wildcards"},
		{path: "/v1/api/%3E/a", status: 400, want: "wildcards"},
		{path: "/v1/post/" + strings.Repeat("a", 5000), status: 413, want: "too long"},
		{path: "/v1/api/receive/a?wait=1s", status: 400, want: "no query"},
		{path: "/v1/api/commit/a", header: "Idempotency-Key: 1", status: 400, want: "in its body"},
		{path: "/v1/post/a", header: "parley-gruop: g", status: 400, want: "Parley-Gruop"},
		{path: "/v1/call/a", header: "Parley-Id: 1", status: 400, want: "Parley-Timeout"},
		{path: "/v1/post/a", header: "Content-Encoding: gzip", status: 415, want: "gzip"},
		{path: "/v1/post/a", header: "Authorization: Digest x", status: 401, want: "Basic"},
		{path: "/v1/post/a", header: "Authorization: Basic Og==", status: 401, want: "Basic"},
		{path: "/v1/post/a", header: "Authorization: Basic Kjp4", status: 401, want: "inbox"},
		{path: "/v1/openapi.json", status: 405, want: "GET"},

		{path: "/v1/post/a", header: "Origin: https://example.com", status: 403, want: "another site"},
		{path: "/v1/post/a", header: "Origin: null", status: 403, want: "another site"},
		{path: "/v1/post/a", header: "Sec-Fetch-Site: same-site", status: 403, want: "another site"},
		{path: "/v1/post/a", header: "Host: rebound.example.com", status: 403, want: "only to localhost"},
		{path: "/v1/post/a", header: "X-Forwarded-For: 192.0.2.1", status: 403, want: "--api-proxy"},
		{path: "/v1/post/a", header: "X-Real-IP: 192.0.2.1", status: 403, want: "--api-proxy"},
		{path: "/v1/post/a", header: "X-Forwarded-Proto: https", status: 403, want: "--api-proxy"},
		{path: "/v1/post/a", header: "Via: 1.1 proxy", status: 403, want: "--api-proxy"},
	} {
		var headers []string
		if test.header != "" {
			headers = append(headers, test.header)
		}
		r.expect(r.post(test.path, "{}", headers...), test.status, test.want)
	}
	got := r.send(t.Context(), http.MethodGet, "/v1/post/a", nil)
	r.expect(got, 405, "-X POST")
	if got.header.Get("Allow") != http.MethodPost {
		t.Errorf("the headers are %v", got.header)
	}
	if depth := r.status().Depth; depth != 0 {
		t.Errorf("%d of them were posted", depth)
	}
	for _, name := range []string{"//example.com/Orders", "%2F%2Fexample.com%2FOrders"} {
		r.expect(r.post("/v1/post/"+name, "1", "Host: localhost"), 200, `"dialog"`)
	}
}

func TestOnlyListedHeadersTravel(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Headers: []string{"x-tenant"}}, defaultLimits)
	call := r.begin(t.Context(), "/v1/call/a", `{"n":1}`,
		"Authorization: Bearer secret", "Cookie: secret", "X-Other: secret", "Nats-Msg-Id: 1", "X-Tenant: t",
		"Traceparent: p", "Tracestate: s", "Parley-Group: g", "Content-Type: application/x-www-form-urlencoded")
	delivery := r.receive()
	message := delivery.Messages[0]
	want := messages.Headers{"x-tenant": "t", "traceparent": "p", "tracestate": "s"}
	if !maps.Equal(message.Headers, want) || delivery.Group != "g" || string(message.JSON) != `{"n":1}` {
		t.Errorf("the service got %+v", delivery)
	}
	r.expect(r.post("/v1/api/commit/a", fmt.Sprintf(`{"tx":%q,"ops":[{"op":"send","handle":%q,"body_text":"<script>",
		"headers":{"X-TENANT":"u","Set-Cookie":"c","Location":"/","content-type":"text/html"}}]}`,
		delivery.Tx, message.Handle)), 200, "")
	answer := <-call
	r.expect(answer, 200, "<script>")
	for name, want := range map[string]string{
		"X-Tenant": "u", "Parley-Type": "default", "Content-Type": "text/html", "Content-Security-Policy": "sandbox",
		"Set-Cookie": "", "Location": "",
	} {
		if got := answer.header.Get(name); got != want {
			t.Errorf("the answer's %s is %q; want %q", name, got, want)
		}
	}
	for _, name := range []string{"authorization", "Cookie", "Nats-Msg-Id", "two words"} {
		if _, err := New(Config{Connect: r.broker.ConnectGuest, Headers: []string{name}}); err == nil {
			t.Errorf("%s may be listed", name)
		}
	}
}

func TestJSONUnderTheTypeOfAFormIsJSON(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	forms := []string{"application/x-www-form-urlencoded; charset=UTF-8", "Application/X-WWW-Form-URLEncoded"}
	for _, form := range forms {
		for body, isJSON := range map[string]bool{`{"n":1}`: true, "n=1": false} {
			r.expect(r.post("/v1/post/a", body, "Content-Type: "+form), 200, "")
			if got := r.receive().Messages[0]; string(got.Bytes()) != body || (got.JSON != nil) != isJSON {
				t.Errorf("%s as %s arrived as %+v", body, form, got)
			}
		}
	}
}

func TestCallersAtOnceEachGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for round := range 10 {
				value := fmt.Sprintf(`"value":"%d/%d"`, caller, round)
				command := `{"command":"AddOrUpdate","key":"k","ttl":"1h",` + value + `}`
				r.expect(r.post("/v1/api/state/a", command), 200, value)
			}
		})
	}
	callers.Wait()
}

func TestAPublicServerNeedsCredentials(t *testing.T) {
	t.Parallel()
	r := startBroker(t, nil)
	if _, err := New(Config{Connect: r.broker.ConnectGuest, Public: true}); !errors.Is(err, ErrOpen) {
		t.Errorf("got %v", err)
	}
}

func TestAClosedLongPollLeavesItsGroupFree(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	for round := range 3 {
		ctx, hangUp := context.WithCancel(t.Context())
		poll := r.begin(ctx, "/v1/api/receive/a", `{"wait":"1m","lock_for":"1h"}`)
		r.await("the receive waits", func() bool { return r.status().Readers == 1 })
		hangUp()
		<-poll
		r.await("the server has seen it", func() bool { return r.flights() == 0 })
		r.expect(r.post("/v1/post/a", fmt.Sprint(round)), 200, "")
		delivery := r.receive()
		if message := delivery.Messages[0]; message.Attempt != 1 || string(message.JSON) != fmt.Sprint(round) {
			t.Fatalf("got %+v", message)
		}
		r.expect(r.post("/v1/api/commit/a", fmt.Sprintf(`{"tx":%q}`, delivery.Tx)), 200, "")
	}
}

// flights counts the requests that await the broker.
func (r *rig) flights() (count int) {
	pool := r.server.links
	pool.mutex.Lock()
	defer pool.mutex.Unlock()
	for _, open := range pool.links {
		open.mutex.Lock()
		count += len(open.pending)
		open.mutex.Unlock()
	}
	return count
}

func TestACallerThatStopsWritingIsNotToldOfSuccess(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	caller := r.dial(head("/v1/call/a", 1) + "1")
	r.check(caller.CloseWrite())
	if line := caller.firstLine(); line != "HTTP/1.1 500 Internal Server Error" {
		t.Errorf("got %q", line)
	}
}

func TestStopEndsLongPollsAndCalls(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	poll := r.begin(t.Context(), "/v1/api/receive/a", `{"wait":"1m","group":"other"}`)
	call := r.begin(t.Context(), "/v1/call/a", "1", "Parley-Timeout: 1h")
	r.await("both wait", func() bool { return r.status().Readers == 1 && r.status().Depth == 1 })
	r.server.Stop()
	r.expect(<-poll, 503, "stopping")
	r.expect(<-call, 500, "the same id")
}

func TestAnAbsentBrokerIsBusy(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Broker: "absent"}, defaultLimits)
	for _, path := range []string{"/v1/post/a", "/v1/api/receive/a"} {
		got := r.post(path, "{}")
		r.expect(got, 503, "no broker")
		if got.header.Get("Retry-After") == "" {
			t.Errorf("the headers are %v", got.header)
		}
	}
}

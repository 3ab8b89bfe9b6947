package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func question(name, query string) string { return "/api/" + name + "?q=" + url.QueryEscape(query) }

func TestOtherSitesAreRefused(t *testing.T) {
	r := newRig(t)
	for host, want := range map[string]int{
		"localhost:1": 200, "[::1]:8422": 200, "Parley.Example": 200, "proxy.example:8443": 200,
		"other.example": 403, "localhost.other.example": 403, "192.0.2.1:8422": 403, ":8422": 403,
	} {
		for _, path := range []string{"/", "/api/status"} {
			if got, _ := r.request(path, "", "Host", host); got != want {
				t.Errorf("%s%s: got %d; want %d", host, path, got, want)
			}
		}
	}
	const resume = `{"service":"orders","all":true}`
	for _, header := range [][]string{
		{"Origin", "http://other.example"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		if got, _ := r.request("/api/resume", resume, header...); got != http.StatusForbidden {
			t.Errorf("%v: got %d", header, got)
		}
	}
	for site, want := range map[string]int{"cross-site": 403, "same-site": 403, "same-origin": 200, "none": 200} {
		if got, _ := r.request("/api/status?at=1", "", "Sec-Fetch-Site", site); got != want {
			t.Errorf("a question from %s: got %d; want %d", site, got, want)
		}
	}
	if got, _ := r.request(question("resume", resume), ""); got != http.StatusNotFound || r.status().Parked != 2 {
		t.Errorf("a GET got %d, and left %+v", got, r.status())
	}
	if _, reply := r.request("/api/resume", resume, "Origin", r.url); r.status().Parked != 0 {
		t.Errorf("its own page got %s", reply)
	}
}

func TestNoAnswerHasASecret(t *testing.T) {
	r := newRig(t)
	paths := []string{question("keys", `{}`), question("changes", `{"key":"token"}`), question("log", `{}`)}
	paths = append(paths, question("entry", `{"position":2}`))
	for _, path := range paths {
		for _, at := range []string{"", fmt.Sprint(r.calm)} {
			_, reply := r.request(path+"&at="+at, "")
			if strings.Contains(reply, secret) || !strings.Contains(reply, `"secret":true`) {
				t.Errorf("%s at %q: %s", path, at, reply)
			}
		}
	}
}

func TestBadQuestionsNameTheirFault(t *testing.T) {
	r := newRig(t)
	for path, want := range map[string]string{
		"/api/status?at=soon":                     "is not a position",
		"/api/status?at=999":                      "no position 999",
		question("groups", `{"service":"ordes"}`): "orders",
		question("log", `{"colour":1}`):           "colour",
		question("trace", `{"dialog":"x"}`):       "not a dialog id",
		question("changes", `{}`):                 "name a key",
	} {
		if status, reply := r.request(path, ""); status/100 != 4 || !strings.Contains(reply, want) {
			t.Errorf("%s: got %d %s; want %q", path, status, reply, want)
		}
	}
}

func TestPagesOfHistoryMeet(t *testing.T) {
	r := newRig(t)
	const changes = 60
	for range changes {
		must(client.Key[int]{Name: "n", TTL: time.Hour}.Increment(t.Context(), r.shop, 1))
	}
	paths := []string{question("changes", `{"scope":"shop","key":"n"}`), question("log", `{"key":"n"}`)}
	for _, path := range paths {
		var first, second struct {
			Items []messages.JSON `json:"items"`
			Older uint64          `json:"older"`
		}
		_, reply := r.request(path, "")
		r.check(messages.Decode([]byte(reply), &first))
		_, reply = r.request(fmt.Sprint(path, "&at=", first.Older), "")
		r.check(messages.Decode([]byte(reply), &second))
		if len(first.Items)+len(second.Items) != changes || second.Older != 0 {
			t.Errorf("%s: got %d and %d items, and then %d", path, len(first.Items), len(second.Items), second.Older)
		}
	}
}

func TestFlowCountsOnlyWhatWasCommitted(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	delivery := must(r.orders.Receive(ctx, messages.Receive{}))[0]
	if _, err := r.shop.Do(ctx, func(ops *client.Ops) {
		ops.Post("orders", client.Text("lost", ""))
		ops.On("no-such-handle").End()
	}); err == nil {
		t.Fatal("the commit passed")
	}
	must(r.orders.Consume(ctx, delivery, nil))
	got := must(r.admin.Status(ctx, messages.StatusQuery{Service: "orders", Resources: true})).Services[0].Flow
	if want := (messages.Flow{Queued: 3, Consumed: 1}); got != want || r.status().Flow != (messages.Flow{}) {
		t.Errorf("got %+v with resources, and %+v without", got, r.status().Flow)
	}
}

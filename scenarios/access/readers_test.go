package access

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// newStockedSite has a group and keys for each service, one of them with a name that starts with another's.
func newStockedSite(t *testing.T) site {
	s := newSite(t)
	s.Apply(`{"services":{"orders.eu":{}}}`, as("operator")...)
	operator := s.Connect(as("operator")...)
	for _, name := range []string{"shop", "orders", "orders.eu"} {
		must(t, failure(client.New(operator, name).Do(patient(t), func(ops *client.Ops) {
			ops.SetState("of "+name, client.Group("g"))
			client.Key[string]{Name: "own", TTL: time.Hour}.Stage(ops, messages.AddOrUpdate, name)
			client.Key[string]{Name: "token", TTL: time.Hour, Secret: true}.Stage(ops, messages.AddOrUpdate, secret)
			client.Key[string]{Name: "common", TTL: time.Hour, Global: true}.Stage(ops, messages.AddOrUpdate, secret)
		})))
	}
	return s
}

func TestEachUserReadsWhatItIsGrantedAndNoMore(t *testing.T) {
	s := newStockedSite(t)
	ctx := patient(t)
	granted := map[string]bool{
		"dashboard group orders": true, "dashboard groups orders": true,
		"orders group orders": true, "orders groups orders": true, "orders keys orders": true,
	}
	questions := map[string]func(*client.Reader) error{
		"group":  func(r *client.Reader) error { return failure(r.Group(ctx, messages.ReadGroup{Group: "g"})) },
		"groups": func(r *client.Reader) error { return failure(r.Groups(ctx, messages.ReadGroups{})) },
		"keys":   func(r *client.Reader) error { return failure(r.Keys(ctx, messages.ReadKeys{})) },
	}
	var tries sync.WaitGroup
	for _, user := range users {
		for _, name := range []string{"shop", "orders", "orders.eu"} {
			for verb, ask := range questions {
				what := user + " " + verb + " " + name
				reader := client.NewReader(s.Connect(as(user)...), name)
				tries.Go(func() {
					switch err := ask(reader); {
					case !granted[what] && user != "operator":
						refused(t, what, err, messages.Forbidden)
					case err != nil:
						t.Errorf("%s: %v", what, err)
					}
				})
			}
		}
	}
	tries.Wait()
}

func TestADashboardReadsAndDoesNothingElse(t *testing.T) {
	s := newStockedSite(t)
	ctx := patient(t)
	conn := s.Connect(as("dashboard")...)
	found, _, err := client.StatesOf[string](client.NewReader(conn, "orders")).Get(ctx, "g")
	must(t, err)
	if found.State != "of orders" {
		t.Errorf("got %+v", found)
	}
	orders := client.New(conn, "orders")
	refused(t, "a commit", failure(orders.Do(ctx, nil)), messages.Forbidden)
	refused(t, "a call", failure(orders.Call(ctx, client.Call{To: "orders"})), messages.Forbidden)
	peek := messages.PeekQuery{Service: "orders"}
	refused(t, "a peek", failure(client.NewAdmin(conn).Peek(ctx, peek)), messages.Forbidden)
}

func TestOnlyTheSubjectSaysWhoseStateIsRead(t *testing.T) {
	s := newStockedSite(t)
	conn := s.Connect(as("orders")...)
	ask := func(verb messages.Verb, request string) string {
		answer, err := conn.RequestWithContext(patient(t), subjects.Read(verb, "orders"), []byte(request))
		must(t, err)
		return string(answer.Data)
	}
	for _, verb := range []messages.Verb{messages.VerbGroup, messages.VerbGroups, messages.VerbKeys} {
		for _, request := range []string{`{"service":"shop"}`, `{"name":"shop"}`, `{"global":true}`} {
			if got := ask(verb, request); !strings.Contains(got, string(messages.BadRequest)) {
				t.Errorf("%s %s: %s", verb, request, got)
			}
		}
	}
	got := ask(messages.VerbGroups, `{}`)
	if strings.Count(got, `"group"`) != 1 || !strings.Contains(got, `"of orders"`) {
		t.Errorf("the groups are %s", got)
	}
	if got := ask(messages.VerbKeys, `{}`); strings.Count(got, `"key"`) != 2 || strings.Contains(got, secret) {
		t.Errorf("the keys are %s", got)
	}
}

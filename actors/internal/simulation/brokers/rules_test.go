package brokers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// The service till is on each broker, and orders on b.
const plainCatalog = `{"services":{"till":{},"orders":{"brokers":["b"]}}}`

// rule tests one on the brokers a, b and c, which have a catalog and keep no row in memory.
func rule(t *testing.T, catalog string, test func(a, b, c *site)) {
	t.Helper()
	err := attempt(func() {
		n := newNetwork()
		for _, name := range []string{"a", "b", "c"} {
			n.addSite(name, table.NoCache).apply(catalog)
		}
		test(n.sites[0], n.sites[1], n.sites[2])
		for _, s := range n.sites {
			s.check()
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

// try commits some operations, given as JSON, and lets no packet arrive.
func (s *site) try(service, ops string) messages.Reply {
	var commit messages.Commit
	s.must(messages.Decode([]byte(`{"ops":[`+ops+`]}`), &commit))
	reply := s.request(service, messages.Request{Commit: &commit})
	s.flush()
	return reply
}

// queue is try for a commit that must pass.
func (s *site) queue(service, ops string) []messages.Result {
	reply := s.try(service, ops)
	if reply.Error != nil {
		s.failf("%s at broker %s: %v", ops, s.name(), reply.Error)
	}
	return reply.Results
}

// do also lets all packets arrive.
func (s *site) do(service, ops string) []messages.Result {
	defer s.settle()
	return s.queue(service, ops)
}

// take consumes all that waits for a service.
func (s *site) take(service string) (taken []messages.Message) {
	for {
		reply := s.request(service, messages.Request{Receive: &messages.Receive{}})
		if reply.Error != nil {
			s.failf("receive at broker %s: %v", s.name(), reply.Error)
		}
		if len(reply.Deliveries) == 0 {
			return taken
		}
		taken = append(taken, reply.Deliveries[0].Messages...)
		s.request(service, messages.Request{Commit: &messages.Commit{Tx: reply.Deliveries[0].Tx}})
		s.settle()
	}
}

// gets takes them, and expects each to hold a text in its type and body.
func (s *site) gets(service string, want ...string) []messages.Message {
	taken := s.take(service)
	var got []string
	for i := range taken {
		got = append(got, taken[i].Type+" "+string(taken[i].Bytes()))
	}
	s.expect(service+" gets", got, want)
	return taken
}

// hasDead expects each dead letter to hold a text in its cause, service, body and reason.
func (s *site) hasDead(want ...string) []*messages.DeadLetter {
	letters := s.deadLetters()
	var got []string
	for _, letter := range letters {
		got = append(got, fmt.Sprintf("%s %s %.20s %s", letter.Cause, letter.Service, letter.Bytes(), letter.Reason))
	}
	s.expect("the dead letters are", got, want)
	return letters
}

func (s *site) expect(what string, got, want []string) {
	if !slices.EqualFunc(got, want, strings.Contains) {
		s.failf("at broker %s, %s %q; want %q", s.name(), what, got, want)
	}
}

func (s *site) equal(what string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.failf("at broker %s, %s is %v; want %v", s.name(), what, got, want)
	}
}

func (s *site) refuses(refusal *messages.Error, code messages.Code, text string) {
	if refusal == nil || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		s.failf("broker %s answered %v; want %s with %q", s.name(), refusal, code, text)
	}
}

// route returns the first of its status.
func (s *site) route() messages.RouteStatus { return s.status().Routes[0] }

const (
	beginOrder = `{"op":"begin","to":"orders","handle":"h"},{"op":"send","body":1}`
	endOrder   = `{"op":"end","handle":"h"}`
)

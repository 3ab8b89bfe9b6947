package brokers

import (
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

// call may repeat, at any broker, one that another has taken. Its reply subject ends with its token.
func (w *world) call(s *site) {
	call := repeatable{pick(w, "orders", "pay"), w.newToken(0)}
	var headers []string
	if w.oneIn(2) {
		call = w.repeatOr(&w.calls, call)
		headers = append(headers, messages.HeaderID+":"+strconv.Itoa(call.token))
	}
	text := strconv.Itoa(call.token)
	in := s.read(broker.Caller{Name: messages.FromCall, ReplyTo: callInbox + text}, call.to, text, headers)
	s.run(func() {
		before := s.core.Position()
		s.core.HandleCall(in)
		if s.core.Position() > before {
			w.facts[s] = append(w.facts[s], fact{position: before + 1, token: call.token, copies: 1, isCall: true})
		}
	})
}

// answer returns some way to end a call. An answer is the call's token in quotes, which is no token itself.
func (w *world) answer(call *messages.Message) []messages.Op {
	var ops []messages.Op
	if token := tokenIn(call.JSON); token != 0 {
		echo := messages.Body{JSON: messages.JSON(strconv.Quote(strconv.Itoa(token)))}
		for range pick(w, 0, 1, 1, 1, 2) {
			ops = append(ops, messages.Op{Kind: messages.OpSend, Handle: call.Handle, Body: echo})
		}
	}
	end := messages.Op{Kind: messages.OpEnd, Handle: call.Handle}
	if w.oneIn(4) {
		end.Error = &messages.DialogError{Code: 1, Description: "no"}
	}
	return append(ops, end)
}

// checkCalls shows that each call that a broker has taken has had its own answer there, or a refusal.
func (w *world) checkCalls(s *site) {
	answered := map[int]bool{}
	for _, out := range s.answers {
		token := strings.TrimPrefix(out.To.ReplyTo, callInbox)
		answered[tokenIn([]byte(token))] = true
		if out.Refusal != nil {
			continue
		}
		w.tally["call answered"]++
		if answer := string(w.payload(out)); answer != strconv.Quote(token) {
			w.failf("a call has its own answer: call %s got %s", token, answer)
		}
	}
	for _, f := range w.facts[s] {
		if f.isCall && !answered[f.token] {
			w.failf("a call is answered: broker %s left call %d without", s.name(), f.token)
		}
	}
}

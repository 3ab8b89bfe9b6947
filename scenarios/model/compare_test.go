package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/scenarios/internal/rig"
)

func (g *game) text(value any) string {
	encoded, err := json.Marshal(value)
	g.rig.Must(err)
	return string(encoded)
}

func (g *game) same(what string, got, want any) {
	g.t.Helper()
	if g.text(got) != g.text(want) {
		g.t.Fatalf("%s:\n got %s\nwant %s", what, g.text(got), g.text(want))
	}
}

func code(refusal *messages.Error) messages.Code {
	if refusal == nil {
		return ""
	}
	return refusal.Code
}

func (g *game) call(verb messages.Verb, service string, request any) messages.Reply {
	reply := g.rig.API(verb, service, request)
	g.t.Log(service, verb, g.text(request), "→", g.text(reply))
	return reply
}

func (g *game) command(verb messages.Verb, request any, count int, refusal messages.Code) {
	g.t.Log(verb, g.text(request))
	reply, refused := rig.Try[messages.Affected](g.rig, verb, request)
	g.same("refusal", code(refused), refusal)
	g.same("count", reply.Count, count)
}

func (g *game) playCommit(service string, request *messages.Commit) {
	reply := g.call(messages.VerbCommit, service, request)
	// A refused commit tells no position, but its states had a version that none has had before.
	g.version = cmp.Or(reply.Position, math.MaxUint64)
	results, refusal := g.commit(service, request)
	g.same("refusal", code(reply.Error), refusal)
	for i, result := range reply.Results {
		if result.StateResult != nil {
			reply.Results[i].StateResult = &messages.StateResult{Success: result.Success, Value: result.Value}
		}
	}
	g.same("results", append([]messages.Result(nil), reply.Results...), results)
	if refusal == "" && request.Next != nil && g.admit(service, request.Next) == "" {
		g.checkDeliveries(service, request.Next, reply.Deliveries)
	} else {
		g.same("deliveries", len(reply.Deliveries), 0)
	}
	if slices.ContainsFunc(request.Ops, g.firesAtOnce) {
		g.rig.Advance(0)
		g.reach(g.now)
	}
}

func (g *game) admit(service string, request *messages.Receive) messages.Code {
	switch _, known := g.endpoint(service, request.Handle); {
	case request.Tx != "" && g.transaction(request.Tx) == nil:
		return messages.LockLost
	case request.Handle != "" && !known:
		return messages.UnknownHandle
	default:
		return ""
	}
}

func (g *game) playReceive(service string, request *messages.Receive) {
	reply := g.call(messages.VerbReceive, service, request)
	g.same("refusal", code(reply.Error), g.admit(service, request))
	if reply.Error == nil {
		g.checkDeliveries(service, request, reply.Deliveries)
	}
}

func (g *game) checkDeliveries(service string, request *messages.Receive, deliveries []messages.Delivery) {
	for _, delivery := range deliveries {
		group := place{service, delivery.Group}
		if choices := g.choices(service, request); !slices.Contains(choices, group) {
			g.t.Fatalf("got group %v; want one of %v", group, choices)
		}
		g.same("state", delivery.State, g.groupState(group).State)
		g.same("version", delivery.Version, g.states[group].version)
		g.same("next record", delivery.NextRecord, g.states[group].records.orNone().next)
		g.checkMessages(delivery.Messages, g.lock(group, request, delivery.Tx))
		g.tokens = append(g.tokens, place{service, delivery.Tx})
	}
	left := g.choices(service, request)
	wanted := max(1, request.Groups)
	if len(deliveries) > wanted || len(deliveries) < wanted && len(left) > 0 {
		g.t.Fatalf("got %d deliveries for %d, with %v waiting", len(deliveries), wanted, left)
	}
}

func (m message) wireType() string { return strings.Fields(m.kind)[0] }

func (g *game) checkMessages(delivered []messages.Message, expected []message) {
	const format = "%s on dialog %d at %s%s from %s, seq %d, attempt %d, code %d, body %q, headers %q"
	var got, want []string
	for _, m := range delivered {
		var fault messages.DialogError
		body := m.Type
		if m.Type == messages.TypeError {
			g.rig.Must(json.Unmarshal(m.JSON, &fault))
		} else if !strings.HasPrefix(m.Type, "parley/") {
			body = *m.Text
		}
		headers := m.Headers[merchantHeader] + m.Headers[messages.HeaderScheduled] + m.Headers.Trace().Parent
		got = append(got, fmt.Sprintf(format, m.Type, events.ParseDialog(m.Dialog), m.Handle, m.Name, m.From, m.Seq,
			m.Attempt, fault.Code, body, headers))
	}
	for _, m := range expected {
		l := g.lanes[m.lane]
		dialog := cmp.Or(m.firstDialog, l.dialog)
		want = append(want, fmt.Sprintf(format, m.wireType(), dialog, l.handle, l.timer, l.peer, m.seq,
			m.attempts+1, m.code, cmp.Or(m.mended, m.wireType()), m.merchant+m.scheduled+m.trace))
	}
	g.same("messages", got, want)
	for i, m := range expected {
		g.checkID(delivered[i].ID, m)
	}
}

// checkID holds that a message keeps its id, through redrives too, and that no other has it.
func (g *game) checkID(id string, m message) {
	name := m.kind
	if !m.fromService() {
		name = fmt.Sprint(m.arrival)
	}
	g.idOf[name] = cmp.Or(g.idOf[name], id)
	g.ownerOf[id] = cmp.Or(g.ownerOf[id], name)
	if id == "" || g.idOf[name] != id || g.ownerOf[id] != name {
		g.t.Fatalf("message %s has id %q; it had %q, and message %s had this one",
			name, id, g.idOf[name], g.ownerOf[id])
	}
}

func (g *game) deadLetters() []messages.DeadLetter {
	everything := messages.DeadQuery{Page: messages.Page{Limit: messages.MaxPage}}
	return rig.Admin[messages.DeadLetters](g.rig, messages.VerbDeadList, everything).DeadLetters
}

func (g *game) checkStatus() {
	status := g.rig.Status()
	g.same("keys and transactions", []int{status.Keys, status.Transactions}, []int{len(g.keys), len(g.transactions)})
	for i, service := range services {
		got := status.Services[i]
		got.PauseReason = ""
		got.OldestWait = 0
		got.HalfEnded = messages.HalfEnded{}
		g.same("status", got, g.serviceStatus(service))
	}
	var got, want []string
	for _, d := range g.deadLetters() {
		got = append(got, fmt.Sprint(d.Type, place{d.Service, d.Group}, d.From, " ", d.Cause))
	}
	for _, d := range g.dead {
		want = append(want, fmt.Sprint(d.wireType(), d.group, d.from, " ", d.cause))
	}
	g.same("dead letters", got, want)
}

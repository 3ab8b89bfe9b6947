package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

const (
	// crowdName is a service, and the reply subject of all its requests.
	crowdName = "crowd"
	// crowdSize is above the number of items that any queue keeps in its owner's row.
	crowdSize    = 48
	crowdCatalog = `{"contracts":{"urgent":{"default":"any"}},"message_types":{"default":{}},
		"priorities":[{"contract":"urgent","level":9}],
		"services":{"crowd":{"contracts":["default","urgent"],"max_attempts":2,"retry_delay":"100ms","on_poison":%q,
			"indexes":{%s},"limits":[%s],"id_window":%q},"echo":{}},
		"topics":{"echoes":{"to":["echo","ledger"]}},
		"schedules":{"crowd":{"cron":"0 9 * * *","zone":"Europe/Berlin","to":"echoes","group":"crowd","missed":%q}}}`
)

// crowd makes long queues of every kind, and has operators list and change them. It expects nothing
// of its replies but that they are no faults. They are in the trace, and its state is in every claim.
type crowd struct {
	// delivered are the groups that it may hold.
	delivered []messages.Delivery
	dialogs   int
	// lastLetter is the id of a dead letter that it has seen listed.
	lastLetter uint64
}

// stirCrowd gives a process a few of the crowd's requests, which are never repeated.
func (w *world) stirCrowd(p *process) {
	for range 3 {
		var run func(*broker.Broker)
		switch draw := w.random.IntN(11); {
		case draw == 10:
			run = w.scanAndQuery()
		case draw < 3:
			commit := &messages.Commit{Identity: w.identity(crowdName), Ops: w.crowdOps()}
			run = w.crowdRequest(messages.Request{Commit: commit})
		case draw < 5:
			run = w.crowdAdmin(w.crowdCommand())
		case draw < 8 && len(w.delivered) > 0:
			var turns []messages.Request
			for len(w.delivered) > 0 {
				turns = append(turns, w.crowdTurn(take(&w.delivered, 0)))
			}
			run = w.crowdRequest(turns...)
		default:
			run = w.crowdRequest(messages.Request{Receive: &messages.Receive{
				Max: new(pick(w, 1, 3, 20)), Groups: pick(w, 2, 20), Group: pick(w, "", "", "g0"),
				Endpoints: pick(w, true, false), LockFor: messages.Duration(5 * time.Second),
			}})
		}
		p.engine.Submit(engine.Task{Run: run})
	}
}

func (w *world) crowdRequest(requests ...messages.Request) func(*broker.Broker) {
	return func(b *broker.Broker) {
		for _, request := range requests {
			// What a gateway would refuse never reaches a broker.
			if request.Validate(core.Limits) == nil {
				caller := broker.Caller{Name: crowdName, ReplyTo: crowdName}
				b.Handle(&broker.Request{Caller: caller, Items: []broker.Item{{Request: request}}})
			}
		}
	}
}

func (w *world) crowdAdmin(verb messages.Verb, request string) func(*broker.Broker) {
	admin, refusal := broker.DecodeAdmin(verb, []byte(request))
	if refusal != nil {
		w.failf("%s %s: %v", verb, request, refusal)
		return nil
	}
	return func(b *broker.Broker) { b.HandleAdmin(&broker.Caller{ReplyTo: crowdName}, admin) }
}

func (w *world) crowdCatalog() (messages.Verb, string) {
	return messages.VerbApply, fmt.Sprintf(crowdCatalog, pick(w, "park", "fail"),
		pick(w, `"i":"/m"`, `"i":"/n"`, `"i":"/n","j":"/m"`, ""),
		pick(w, "", "", `{"concurrent":6}`, `{"concurrent":2,"rate":"20/200ms","per_header":"merchant"}`),
		pick(w, "10m", "2h"), pick(w, "one", "all", "none"))
}

func (w *world) crowdCommand() (messages.Verb, string) {
	const all = `{"service":"crowd","all":true}`
	const page = `{"service":"crowd","limit":60}`
	if w.random.IntN(5) == 0 {
		return w.crowdCatalog()
	}
	type command struct {
		verb    messages.Verb
		request string
	}
	picked := pick(w,
		command{messages.VerbStatus, `{}`},
		command{messages.VerbGroups, page},
		command{messages.VerbGroups, `{"service":"crowd","status":"ready"}`},
		command{messages.VerbDialogs, page},
		command{messages.VerbPeek, page},
		command{messages.VerbDeadList, page},
		command{messages.VerbStateList, `{"name":"crowd"}`},
		command{messages.VerbResume, all},
		command{messages.VerbSkip, all},
		command{messages.VerbUnlock, all},
		command{messages.VerbDeadRedrive, `{"service":"crowd"}`},
		command{messages.VerbDeadDelete, `{"service":"crowd","group":"g1"}`},
		command{messages.VerbDrop, `{"kind":"service","name":"crowd"}`},
		command{messages.VerbGroups, `{"service":"crowd","status":"limited"}`},
		command{messages.VerbSkip, `{"service":"crowd","status":"retrying"}`},
		command{messages.VerbEnd, `{"service":"crowd","group":"g0","limit":60}`},
		command{messages.VerbEnd, `{"service":"crowd","half_ended":true,"discard":true}`},
		command{messages.VerbRemove, `{"service":"crowd","prefix":"g1"}`},
		command{messages.VerbRemove, `{"service":"crowd","idle_for":"1s","status":"ready","limit":20}`},
		command{messages.VerbDeadRedrive, fmt.Sprintf(`{"ids":[%d],"body":"mended"}`, max(1, w.lastLetter))},
		command{
			pick(w, messages.VerbSchedulePause, messages.VerbScheduleResume, messages.VerbScheduleFire),
			`{"name":"crowd"}`,
		},
	)
	return picked.verb, picked.request
}

// crowdOps returns a run of like operations, on one group or on many. Some are undone at their end.
func (w *world) crowdOps() (ops []messages.Op) {
	groups := pick(w, 1, 2, crowdSize)
	kind := w.random.IntN(8)
	if kind == 7 {
		return w.crowdRecords(fmt.Sprint("g", w.random.IntN(groups)))
	}
	var handles []string
	for i := range 1 + w.random.IntN(crowdSize) {
		group := fmt.Sprint("g", w.random.IntN(groups))
		name := fmt.Sprint("n", w.random.IntN(2*crowdSize))
		soon := messages.Duration(time.Millisecond + w.upTo(pick(w, time.Second, time.Minute)))
		moment := time.Now().Add(w.era + time.Duration(soon)).UTC()
		body := messages.Body{JSON: integer(i)}
		switch {
		case kind == 0:
			post := pick(w,
				messages.Op{}, messages.Op{Delay: -soon}, messages.Op{Delay: soon}, messages.Op{At: &moment})
			ops = append(ops, messages.Op{
				Kind: messages.OpPost, To: crowdName, ToGroup: pick(w, group, group, ""), Body: body,
				Delay: post.Delay, At: post.At, Headers: messages.Headers{merchantHeader: pick(w, "a", "a", name)},
			})
		case kind == 1 || kind == 2 && i == 0:
			w.dialogs++
			handles = append(handles, fmt.Sprint("h", w.dialogs))
			ops = append(ops, messages.Op{
				Kind: messages.OpBegin, Handle: handles[i], To: crowdName, Group: "g0", ToGroup: group,
				Contract: pick(w, "default", "urgent"), Lifetime: pick(w, nil, &soon),
			})
		case kind == 2:
			ops = append(ops, messages.Op{Kind: messages.OpSend, Handle: handles[0], Body: body, BestEffort: i%2 == 0})
		case kind == 3:
			due := pick(w, messages.Op{After: &soon}, messages.Op{At: &moment})
			timer := messages.Op{Kind: messages.OpTimer, Group: group, Name: name, After: due.After, At: due.At}
			ops = append(ops, timer)
		case kind == 4:
			ops = append(ops, messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
				Command: messages.AddOrUpdate, Key: name, Value: integer(i), TTL: messages.DefaultMinTTL + soon,
			}})
		default:
			ops = append(ops, messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{
				Value: w.crowdState(), TTL: pick(w, 0, soon),
			}})
		}
	}
	if len(handles) > 0 {
		large := strings.Repeat("x", pick(w, 1, 2000))
		ops = append(ops, messages.Op{Kind: messages.OpSend, Handles: handles, Body: messages.Body{Text: &large}})
	}
	if w.random.IntN(6) == 0 {
		stale := setState("g0", 0)
		stale.IfVersion = new(uint64(1))
		ops = append(ops, pick(w, failingOp, stale))
	}
	return ops
}

func (w *world) crowdTurn(delivery messages.Delivery) messages.Request {
	commit := &messages.Commit{Tx: delivery.Tx, Consume: pick(w, nil, nil, new(0))}
	handle := ""
	if len(delivery.Messages) > 0 {
		handle = delivery.Messages[0].Handle
	}
	switch w.random.IntN(8) {
	case 0, 1:
		return messages.Request{Rollback: &messages.Rollback{Tx: delivery.Tx, GiveUp: pick(w, true, false)}}
	case 2:
		commit.Ops = []messages.Op{{Kind: messages.OpEnd, Handle: handle, Discard: pick(w, false, false, true)}}
	case 3:
		commit.Ops = []messages.Op{{Kind: messages.OpMove, Handle: handle, Group: pick(w, "g0", "g1")}}
	case 4:
		commit.Ops = []messages.Op{{Kind: messages.OpSend, Handle: handle}}
	}
	if w.random.IntN(8) == 0 {
		commit.Ops = append(commit.Ops, failingOp)
	}
	return messages.Request{Commit: commit}
}

func (w *world) hearCrowd(from *process, message sent) {
	if from.explains(message.err) {
		return
	}
	var reply struct {
		Error      *messages.Error     `json:"error"`
		Position   uint64              `json:"position"`
		Deliveries []messages.Delivery `json:"deliveries"`
		// A status has a count under this name.
		Letters json.RawMessage `json:"dead_letters"`
	}
	err := errors.Join(message.err, json.Unmarshal(message.data, &reply))
	switch {
	case err != nil:
		w.failf("a reply cannot be encoded or decoded: %v", err)
	case reply.Error != nil && reply.Error.Code == messages.Internal && !from.store.Load().failed.Load():
		w.failf("%v", reply.Error)
	case !w.stored(reply.Position):
		w.failf("acknowledged means stored: position %d was told, but the disk ends at %d",
			reply.Position, w.read.Position)
	}
	w.note(string(message.data), from.id)
	var letters []messages.DeadLetter
	if json.Unmarshal(reply.Letters, &letters) == nil && len(letters) > 0 {
		w.lastLetter = letters[0].ID
	}
	w.delivered = append(w.delivered, reply.Deliveries...)
	w.tally["crowd's turn"] += len(reply.Deliveries)
}

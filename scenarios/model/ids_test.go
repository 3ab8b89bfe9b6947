package model

import (
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// receipt is the first answer to a request with an id.
type receipt struct {
	answer    string
	expiresAt moment
}

// once runs a request, unless its id is remembered. A topic's window is the longest of its subscribers'.
func (w *world) once(id place, run func() string) string {
	if _, remembered := w.receipts[id]; !remembered {
		window := messages.IDWindow
		for _, service := range receivers(id.service) {
			window = max(window, time.Duration(w.declared[service].IDWindow))
		}
		w.receipts[id] = receipt{run(), w.now + window}
	}
	return w.receipts[id].answer
}

func (g *game) postWithID() {
	const kind = "hook"
	id := place{pick(g, parks, topic, fails), "post"}
	g.t.Log("post with an id to", id.service)
	got := g.rig.Post(id.service, nats.Header{nats.MsgIdHdr: {id.name}, messages.HeaderType: {kind}}, kind)
	g.same("dialog", got, g.once(id, func() string {
		return g.postToAll(messages.FromPost, place{id.service, ""}, message{kind: kind}).Dialog
	}))
}

func (g *game) commitWithID() {
	id := place{pick(g, parks, fails), "commit"}
	op := messages.Op{Kind: messages.OpPost, To: pauses, Type: "once", Body: messages.Body{Text: new("once")}}
	request := &messages.Commit{Identity: messages.Identity{ID: id.name}, Ops: []messages.Op{op}}
	reply := g.call(messages.VerbCommit, id.service, request)
	g.same("refusal", code(reply.Error), "")
	g.same(fmt.Sprint("dialog of ", id), reply.Results[0].Dialog, g.once(id, func() string {
		results, _ := g.commit(id.service, request)
		return results[0].Dialog
	}))
}

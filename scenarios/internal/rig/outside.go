package rig

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Read asks what a name holds, and returns the reply or refusal.
func Read[Reply any](r *Rig, verb messages.Verb, name string, request any) (reply Reply, _ *messages.Error) {
	var refusal messages.Refusal
	r.request(subjects.Read(verb, name), request, &reply, &refusal)
	return reply, refusal.Error
}

// Post publishes text for a service or a topic, and returns the dialog that it began or repeats.
func (r *Rig) Post(to string, header nats.Header, text string) string {
	r.t.Helper()
	post := &nats.Msg{Subject: subjects.Post(to), Header: header, Data: []byte(text)}
	answer, err := r.conn.RequestMsg(post, time.Minute)
	r.Must(err)
	var reply struct {
		messages.Refusal
		Dialog string `json:"dialog"`
	}
	r.Must(json.Unmarshal(answer.Data, &reply))
	if reply.Error != nil {
		r.t.Fatal(reply.Error)
	}
	return reply.Dialog
}

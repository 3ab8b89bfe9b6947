package replay_test

import (
	"fmt"
	"iter"
	"log/slog"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

var (
	quiet  = slog.New(slog.DiscardHandler)
	limits = messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	dawn   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func all[Item any](items iter.Seq2[Item, error]) (list []Item) {
	for item, err := range items {
		list = append(list, must(item, err))
	}
	return list
}

// rig drives the broker's core and a real journal by hand, so that a test chooses where records and
// snapshots end, and sees the state after each entry.
type rig struct {
	*broker.Broker
	t       testing.TB
	journal *persistence.Journal
	writer  *persistence.Writer
	tail    *index.Tail
	work    broker.Work
	// lastDialog is the number of the latest.
	lastDialog uint64
	// stepped, if set, is called after each request and sweep.
	stepped func()
}

// withRig fills a data directory.
func withRig(t testing.TB, path string, use func(*rig)) {
	dir := must(embedded.Lock(path))
	defer func() { check(dir.Unlock()) }()
	check(dir.Claim(embedded.Layout{Broker: "main"}))
	check(embedded.FillJournal(dir, quiet, func(server *embedded.Server) error {
		core := broker.New(broker.Config{Name: "main", Limits: limits, Logger: quiet})
		r := &rig{t: t, Broker: core, tail: &index.Tail{}}
		r.journal = must(persistence.Open(t.Context(), persistence.Config{
			JetStream: must(server.JetStream()), Broker: "main", MarkFile: dir.MarkFile(), Logger: quiet,
		}))
		r.writer = must(r.journal.Lead(t.Context(), persistence.Cursor{}, nil))
		r.tail.Add(nil, 0, r.writer.Cursor())
		r.Lead(1)
		r.Advance(dawn)
		r.operate(messages.VerbApply,
			`{"services":{"shop":{},"orders":{"max_attempts":2},"billing":{"max_attempts":1}}}`)
		use(r)
		r.flush()
		return r.writer.Close()
	}))
}

// history returns one that knows nothing yet.
func (r *rig) history() *replay.History {
	r.flush()
	return replay.New(persistence.NewReader(r.journal.Contents, "", quiet), "main")
}

// step collects the work of a call, and returns its answer if it had one.
func (r *rig) step() (answer broker.Outgoing) {
	check(r.Err())
	r.Take(&r.work)
	for _, entry := range r.work.Entries[max(0, len(r.work.Entries)-1):] {
		r.lastDialog = entry.LastDialog
	}
	for _, out := range r.work.Outgoing {
		if out.To.ReplyTo == "inbox" {
			answer = out
		}
	}
	r.work.Outgoing = r.work.Outgoing[:0]
	if r.stepped != nil {
		r.stepped()
	}
	return answer
}

func (r *rig) pass(span time.Duration) {
	for r.Advance(r.Now().Add(span)); !r.Due().IsZero() && !r.Due().After(r.Now()); r.step() {
		r.Sweep()
	}
}

func (r *rig) operate(verb messages.Verb, text string) {
	admin, refusal := broker.DecodeAdmin(verb, []byte(text))
	if refusal != nil {
		r.t.Fatal(refusal)
	}
	r.HandleAdmin(&broker.Caller{ReplyTo: "inbox"}, admin)
	r.step()
	r.pass(0)
}

func (r *rig) request(name string, request messages.Request) broker.Outgoing {
	item := broker.Item{Request: request, Refusal: request.Validate(limits)}
	caller := broker.Caller{Name: name, Client: name + "-1", ReplyTo: "inbox"}
	r.Handle(&broker.Request{Caller: caller, Items: []broker.Item{item}})
	return r.step()
}

// try commits operations, which are given as JSON without the brackets around them.
func (r *rig) try(name, tx, ops string, args ...any) *messages.Error {
	commit := &messages.Commit{Tx: tx}
	check(messages.Decode(fmt.Appendf(nil, "["+ops+"]", args...), &commit.Ops))
	return r.request(name, messages.Request{Commit: commit}).Refusal
}

func (r *rig) commit(name, tx, ops string, args ...any) {
	r.t.Helper()
	if refusal := r.try(name, tx, ops, args...); refusal != nil {
		r.t.Fatal(refusal)
	}
}

// receive returns the token and the handle of the next message, or nothing.
func (r *rig) receive(service string) (tx, handle string) {
	var reply messages.Reply
	out := r.request(service, messages.Request{Receive: &messages.Receive{}})
	check(messages.Decode(must(out.Payload.Encode()), &reply))
	if len(reply.Deliveries) == 0 {
		return "", ""
	}
	return reply.Deliveries[0].Tx, reply.Deliveries[0].Messages[0].Handle
}

// turn consumes the next message. Its handle is the first argument of the operations.
func (r *rig) turn(service, ops string, args ...any) {
	r.t.Helper()
	tx, handle := r.receive(service)
	if tx == "" {
		r.t.Fatalf("%s has no message", service)
	}
	// The empty verb keeps operations that do not name the handle from being an error of format.
	r.commit(service, tx, "%.0[1]s"+ops, append([]any{handle}, args...)...)
}

func (r *rig) fail(service, reason string) {
	if tx, _ := r.receive(service); tx != "" {
		r.request(service, messages.Request{Rollback: &messages.Rollback{Tx: tx, Reason: reason}})
	}
}

// flush stores the entries so far as one record.
func (r *rig) flush() {
	if len(r.work.Entries) == 0 {
		return
	}
	encoded := make([][]byte, len(r.work.Entries))
	bytes := 0
	for i, entry := range r.work.Entries {
		encoded[i] = must(entry.MarshalVT())
		bytes += len(encoded[i])
	}
	check(r.writer.Append(r.t.Context(), encoded))
	r.tail.Add(r.work.Entries, bytes, r.writer.Cursor())
	r.work.Reset()
}

func (r *rig) snapshot() (_ *persistence.Snapshot, weight int) {
	r.flush()
	snapshot, weight, err := keeper.Write(r.t.Context(), r.journal, r.Freeze(), r.tail.Cut(), r.Now())
	r.tail = &index.Tail{End: r.tail.End}
	return must(snapshot, err), weight
}

func (r *rig) trim(base *persistence.Snapshot) { check(r.journal.Trim(r.t.Context(), base)) }

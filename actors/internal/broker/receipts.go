package broker

import (
	"bytes"
	"time"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/actors/internal/heap"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// receipt is the remembered outcome of a request with an id. It never changes, but for its slot.
type receipt struct {
	*events.Receipt
	name   string
	values [][]byte
	slot   heap.Slot
}

type receiptKey struct{ name, id string }

func (r *receipt) key() receiptKey { return receiptKey{r.name, r.Id} }

func (r *receipt) memory() int {
	const receiptMemory, resultMemory = 384, 192
	size := receiptMemory + len(r.Id)
	for _, result := range r.Results {
		size += resultMemory*(1+len(result.Sends)) + len(result.Handle) + len(result.Group)
	}
	for _, value := range r.values {
		size += len(value)
	}
	return size
}

type receiptOrder struct{ heap.Untied[receipt] }

func (receiptOrder) Slot(r *receipt) *heap.Slot { return &r.slot }
func (receiptOrder) Rank(r *receipt) int64      { return int64(r.Position) }

// once runs a request unless it is a repeat, and returns its first results and their position.
func (b *Broker) once(asked *asking, identity messages.Identity, run func() ([]messages.Result, *messages.Error)) ([]messages.Result, uint64, *messages.Error) {
	first := b.receipts[receiptKey{asked.Name, identity.ID}]
	switch {
	case first == nil, first.ExpiresAt <= b.now, first.Seq != 0 && identity.Seq > first.Seq:
		results, refusal := run()
		return results, b.position, refusal
	case first.Seq != identity.Seq || len(first.Digest) > 0 && !bytes.Equal(first.Digest, asked.item.Digest):
		return nil, 0, messages.IDReused.Errorf("id %s was used for another request, at position %d; give each request its own id, or a higher seq",
			messages.Quote(identity.ID), first.Position)
	}
	values := first.values
	results := recallResults(first.Results, &values)
	return results, first.Position, asked.reserve(results)
}

// conclude is the last step of a change that has results: it makes sure that they can be sent,
// now and for a repeat.
func (b *Broker) conclude(asked *asking, identity messages.Identity, results []messages.Result) *messages.Error {
	if refusal := asked.reserve(results); refusal != nil || identity.ID == "" {
		return refusal
	}
	var values [][]byte
	remembered := receipt{name: asked.Name, Receipt: &events.Receipt{
		Id: identity.ID, Seq: identity.Seq, Digest: asked.item.Digest, Position: b.change.Position,
		ExpiresAt: b.now + int64(messages.IDWindow), Results: storeResults(results, &values),
	}}
	remembered.values = values
	b.emit(remembered.event(&b.change))
	return nil
}

func (r *receipt) event(w change.Writer) *events.Event {
	var values []uint32
	for _, value := range r.values {
		values = append(values, w.AddBody(value))
	}
	event := w.Draft().Remembered(r.Receipt, values)
	event.Name = r.name
	return event
}

func (b *Broker) applyRemembered(name string, remembered *events.RequestRemembered) {
	r := &receipt{Receipt: remembered.Receipt, name: name}
	for _, body := range remembered.Values {
		r.values = append(r.values, b.change.Body(body))
	}
	b.setReceipt(r.key(), r)
}

func (b *Broker) setReceipt(key receiptKey, after *receipt) {
	before := b.swapReceipt(key, after)
	b.change.OnUndo(&b.log, func() { b.swapReceipt(key, before) })
}

func (b *Broker) swapReceipt(key receiptKey, in *receipt) (out *receipt) {
	if out = b.receipts[key]; out != nil {
		b.receiptsByAge.Place(out, false)
		b.memory -= out.memory()
	}
	if in == nil {
		delete(b.receipts, key)
	} else {
		b.receipts[key] = in
		b.receiptsByAge.Place(in, true)
		b.memory += in.memory()
	}
	return out
}

// receiptsDue rounds up to a second, so that receipts are forgotten many to an entry.
func (b *Broker) receiptsDue() int64 {
	oldest := b.receiptsByAge.First()
	if oldest == nil {
		return 0
	}
	const second = int64(time.Second)
	return (oldest.ExpiresAt + second - 1) / second * second
}

func (b *Broker) forgetReceipts() {
	forgotten := &events.RequestsForgotten{}
	for oldest := range b.receiptsByAge.Ascend {
		if oldest.ExpiresAt > b.now || forgotten.Count == messages.SweepStep {
			break
		}
		forgotten.Count++
	}
	b.emit(&events.Event{Fact: &events.Event_RequestsForgotten{RequestsForgotten: forgotten}})
}

// emptyResult stands for all those of operations that return nothing.
var emptyResult = &events.Result{}

func storeResults(results []messages.Result, values *[][]byte) []*events.Result {
	if len(results) == 0 {
		return nil
	}
	stored := make([]*events.Result, len(results))
	for i := range results {
		result := &results[i]
		if result.Seq == nil && result.Delivered == nil && result.StateResult == nil && result.Dialog == "" && result.Sends == nil {
			stored[i] = emptyResult
			continue
		}
		stored[i] = &events.Result{
			Dialog: result.Dialog, Handle: result.Handle, Group: result.Group,
			Seq: result.Seq, Delivered: result.Delivered, Sends: storeResults(result.Sends, values),
		}
		if state := result.StateResult; state != nil {
			stored[i].State = &events.StateResult{Reason: string(state.Reason), Failure: state.Message, Version: state.Version, ExpiresAt: events.Nanos(messages.TimeOrZero(state.ExpiresAt))}
			if state.Success {
				*values = append(*values, state.Value)
			}
		}
	}
	return stored
}

func recallResults(stored []*events.Result, values *[][]byte) []messages.Result {
	results := make([]messages.Result, len(stored))
	for i, result := range stored {
		results[i] = messages.Result{Dialog: result.Dialog, Handle: result.Handle, Group: result.Group, Seq: result.Seq, Delivered: result.Delivered}
		if len(result.Sends) > 0 {
			results[i].Sends = recallResults(result.Sends, values)
		}
		if state := result.State; state != nil {
			results[i].StateResult = &messages.StateResult{
				Success: state.Failure == "", Reason: messages.StateFailure(state.Reason), Message: state.Failure,
				Version: state.Version, ExpiresAt: messages.OptionalTime(events.Time(state.ExpiresAt)),
			}
			if state.Failure == "" {
				results[i].Value, *values = (*values)[0], (*values)[1:]
			}
		}
	}
	return results
}

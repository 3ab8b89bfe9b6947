package broker

import (
	"bytes"
	"cmp"

	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/messages"
)

// once runs a request unless it is a repeat, and returns its first results and their position.
func (b *Broker) once(asked *asking, identity messages.Identity, run func() ([]messages.Result, *messages.Error)) ([]messages.Result, uint64, *messages.Error) {
	first := b.receipts.Find(asked.Name, identity.ID)
	switch {
	case first == nil, b.receipts.HasExpired(first, b.now), first.Seq != 0 && identity.Seq > first.Seq:
		asked.keyReads = nil
		results, refusal := run()
		return results, b.Position(), refusal
	case first.Seq != identity.Seq || len(first.Digest) > 0 && !bytes.Equal(first.Digest, asked.item.Digest):
		return nil, 0, messages.IDReused.Errorf("id %s was used for another request, at position %d; "+
			"give each request its own id, or a higher seq", messages.Quote(identity.ID), first.Position)
	}
	results := b.receipts.Results(first)
	return results, first.Position, asked.reserve(results)
}

// conclude is the last step of a change that has results: it makes sure that they can be sent,
// now and for a repeat.
func (b *Broker) conclude(asked *asking, identity messages.Identity, results []messages.Result) *messages.Error {
	if refusal := asked.reserve(results); refusal != nil || identity.ID == "" {
		return refusal
	}
	var values [][]byte
	draft := b.change.Draft()
	receipt := draft.Receipt()
	receipt.Id = identity.ID
	receipt.Seq = identity.Seq
	receipt.Digest = asked.item.Digest
	receipt.Results = receipts.AppendResults(receipt.Results, results, draft, &values)
	receipt.ExpiresAt = b.clock.Later(b.now, b.catalog.IDWindow(cmp.Or(asked.target, asked.Name)))
	b.receipts.Remember(asked.Name, receipt, values, asked.keyReads)
	return nil
}

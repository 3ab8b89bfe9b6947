package broker

import (
	"bytes"
	"cmp"

	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/messages"
)

// once runs a request unless it is a repeat, and returns its first results and their position.
func (b *Broker) once(
	caller *activeCaller, identity messages.Identity, run func() ([]messages.Result, *messages.Error),
) ([]messages.Result, uint64, *messages.Error) {
	first := b.receipts.Find(caller.Name, identity.ID)
	switch {
	case first == nil, b.receipts.HasExpired(first, b.now), first.Seq != 0 && identity.Seq > first.Seq:
		caller.keyReads = nil
		results, refusal := run()
		return results, b.Position(), refusal
	case first.Seq != identity.Seq || len(first.Digest) > 0 && !bytes.Equal(first.Digest, caller.item.Digest):
		return nil, 0, messages.IDReused.Errorf("id %s was used for another request, at position %d; "+
			"give each request its own id, or a higher seq", messages.Quote(identity.ID), first.Position)
	}
	results := b.receipts.Results(first)
	return results, first.Position, caller.reserve(results)
}

// reserveAndRemember is the last step of a change that has results. It reserves their space in the reply and, if the
// request has an id, keeps them in a receipt for its repeats.
func (b *Broker) reserveAndRemember(
	caller *activeCaller, identity messages.Identity, results []messages.Result,
) *messages.Error {
	if refusal := caller.reserve(results); refusal != nil || identity.ID == "" {
		return refusal
	}
	var values [][]byte
	arena := b.change.Arena()
	receipt := arena.Receipt()
	receipt.Id = identity.ID
	receipt.Seq = identity.Seq
	receipt.Digest = caller.item.Digest
	receipt.Results = receipts.AppendResults(receipt.Results, results, arena, &values)
	receipt.ExpiresAt = b.clock.Later(b.now, b.catalog.IDWindow(cmp.Or(caller.target, caller.Name)))
	b.receipts.Remember(caller.Name, receipt, values, caller.keyReads)
	return nil
}

package gateway

import (
	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
)

// decodeAPI returns a request, and a function that recycles its memory once it has run.
func (g *Gateway) decodeAPI(
	verb messages.Verb, caller broker.Caller, data []byte,
) (_ *broker.Request, recycle func(), _ *messages.Error) {
	if refusal := messages.CheckServiceName("the caller's name, which ends the subject,", caller.Name); refusal != nil {
		return nil, nil, refusal
	}
	decoded, refusal := messages.DecodeAPI(verb, data)
	if refusal != nil {
		return nil, nil, refusal
	}
	limits := g.Limits()
	request := &broker.Request{Caller: caller, Batch: verb == messages.VerbBatch}
	request.Binary = messages.IsBinary(data)
	if request.Batch {
		if refusal := checkBatchSize(decoded.Requests, limits); refusal != nil {
			return nil, nil, refusal
		}
	}
	request.Items = make([]broker.Item, len(decoded.Requests))
	var budget catalog.Budget
	for i := range request.Items {
		item := &request.Items[i]
		item.Request = decoded.Requests[i]
		item.Refusal = decoded.Refusals[i]
		g.check(item, limits, &budget)
	}
	return request, decoded.Recycle, nil
}

// checkApplySize comes before decoding, since a decoded catalog can take a hundred times the memory of its text.
func (g *Gateway) checkApplySize(verb messages.Verb, data []byte) *messages.Error {
	limit := g.Limits().CatalogBytes()
	if verb != messages.VerbApply || len(data) <= limit {
		return nil
	}
	if size := messages.CompactSize(data); size > limit {
		return messages.TooLarge.Errorf("the catalog is %d bytes long; the limit is %d, an eighth of max_payload",
			size, limit)
	}
	return nil
}

func checkBatchSize(requests []messages.Request, limits messages.Limits) *messages.Error {
	weight := 0
	for i := range requests {
		weight += requests[i].Weight()
	}
	if most := limits.BatchRequests(); len(requests) > most || weight > messages.MaxOps {
		return messages.TooLarge.Errorf("the batch has %d requests with %d operations; the limits are %d and %d",
			len(requests), weight, most, messages.MaxOps)
	}
	return nil
}

// check validates an item and computes its digest, which needs none of the broker's state.
func (g *Gateway) check(item *broker.Item, limits messages.Limits, budget *catalog.Budget) {
	if item.Refusal != nil {
		return
	}
	item.Refusal = item.Validate(limits)
	switch {
	case item.Refusal != nil:
	case item.Commit != nil:
		item.Verdicts = g.engine.Catalog().CheckAhead(item.Commit.Ops, budget)
		item.Digest, item.Refusal = commitDigest(item.Commit)
	case item.State != nil:
		item.Digest, item.Refusal = stateDigest(item.State)
	}
}

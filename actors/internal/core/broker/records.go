package broker

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
)

func (c *commit) appendRecord(op *messages.Op) *messages.Error {
	name, refusal := c.claimGroup(op.Group)
	if refusal != nil {
		return refusal
	}
	appending := &group.Append{Value: op.Value}
	c.askGroup(name, appending)
	return appending.Refusal
}

func (c *commit) dropRecords(op *messages.Op) *messages.Error {
	name, refusal := c.claimGroup(op.Group)
	if refusal != nil {
		return refusal
	}
	drop := &group.DropRecords{From: op.From, Before: math.MaxUint64}
	if op.Before != nil {
		drop.Before = *op.Before
	}
	c.askGroup(name, drop)
	return nil
}

func (c *commit) appends() bool {
	return slices.ContainsFunc(c.request.Ops, func(op messages.Op) bool { return op.Kind == messages.OpAppend })
}

// addRecords gives a delivery the records that were asked for. It reports false if the receive is
// for nothing else, and not one of them fits.
func (r *reception) addRecords(name group.Name, selected *group.Select) bool {
	if r.request.RecordsFrom == nil {
		return true
	}
	listed := &group.ListRecords{From: *r.request.RecordsFrom, Max: messages.MaxPage, BytesLeft: selected.BytesLeft}
	r.groups.Ask(name, listed)
	if r.max == 0 && listed.More && len(listed.Records) == 0 {
		r.outOfSpace = true
		return false
	}
	selected.BytesLeft = listed.BytesLeft
	selected.Delivery.Records = listed.Records
	selected.Delivery.MoreRecords = listed.More
	return true
}

func (b *Broker) listRecords(query *messages.RecordsQuery) (*messages.Records, *messages.Error) {
	list, _, refusal := b.readRecords(query.Service, &query.ReadRecords)
	return list, refusal
}

func (b *Broker) readRecords(service string, request *messages.ReadRecords) (*messages.Records, int, *messages.Error) {
	if request.Group == "" {
		return nil, 0, messages.BadRequest.Errorf("group is missing")
	}
	list := &messages.Records{Records: []messages.Record{}}
	pager, badPage := b.newPager(request.Page, &list.Paged)
	if refusal := cmp.Or(b.checkService(service), messages.CheckID("group", request.Group), badPage); refusal != nil {
		return nil, 0, refusal
	}
	if refusal := b.checkHome(service, request.Group); refusal != nil {
		return nil, 0, refusal
	}
	from, err := strconv.ParseUint(cmp.Or(request.After, "0"), 10, 64)
	if err != nil {
		return nil, 0, badCursor(request.After)
	}
	name := group.Name{Owner: service, Name: request.Group}
	if !b.groups.LivingState(name, b.now).Exists() {
		return list, 0, nil
	}
	listed := &group.ListRecords{From: from, Max: pager.itemsLeft, BytesLeft: pager.bytesLeft}
	b.groups.Ask(name, listed)
	if listed.More && len(listed.Records) == 0 {
		return nil, 0, messages.TooLarge.Errorf("record %d does not fit in the NATS server's max_payload; raise that",
			listed.Next)
	}
	list.Records = listed.Records
	if listed.More {
		list.Next = strconv.FormatUint(listed.Next, 10)
	}
	return list, pager.bytesLeft - listed.BytesLeft, nil
}

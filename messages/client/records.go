package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/parley/parley/messages"
)

// Append adds the JSON of a value to the records of a group that has state. It takes [Group].
func (o *Ops) Append(value any, options ...OpOption) {
	encoded, err := json.Marshal(value)
	if err != nil {
		o.err = cmp.Or(o.err, fmt.Errorf("encode a record: %w", messages.Private(err)))
	}
	o.Add(messages.Op{Kind: messages.OpAppend, StateCommand: messages.StateCommand{Value: encoded}}, options...)
}

// DropRecords removes a group's records from one number up to, but without, another. It takes [Group].
func (o *Ops) DropRecords(from, before uint64, options ...OpOption) {
	o.Add(messages.Op{Kind: messages.OpDropRecords, From: from, Before: &before}, options...)
}

// Truncate takes back all but the first operations, which must have been made without an error.
func (o *Ops) Truncate(count int) {
	clear(o.list[count:])
	o.list = o.list[:count]
	o.err = nil
}

// Limits returns the sizes that follow from the max_payload of the client's NATS server.
func (c *Client) Limits() messages.Limits {
	return messages.Limits{PayloadBytes: int(min(c.link.conn.MaxPayload(), messages.MaxEntryBytes))}
}

// Records returns a page of a group's records.
func (r *Reader) Records(ctx context.Context, query messages.ReadRecords) (*messages.Records, error) {
	at := func(local string) messages.ReadRecords { return messages.ReadRecords{Group: local, Page: query.Page} }
	return readGroup[messages.Records](ctx, r, messages.VerbRecords, query.Group, at)
}

// Records returns a page of a group's records.
func (a *Admin) Records(ctx context.Context, query messages.RecordsQuery) (*messages.Records, error) {
	p, err := a.locate(ctx, query.Service)
	if err != nil {
		return nil, err
	}
	broker, local := p.brokerOf(query.Group)
	query.Group = local
	records, err := ask[messages.Records](ctx, a.via(broker), messages.VerbRecords, query, reading)
	return records, p.blame(broker, err)
}

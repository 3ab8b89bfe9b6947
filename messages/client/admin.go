package client

import (
	"context"
	"iter"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Admin gives an operator's commands. It is safe for concurrent use.
//
// A command that would do harm if it ran twice is not sent again once a broker may have seen it;
// it fails with [ErrOutcomeUnknown].
//
// A listing or command that names a service goes to the brokers on which the catalog puts it. If some of
// them fail, a command returns what the others did, with a [*BrokerError] for each. A listing puts off a
// broker that is away until its last pages. All else, such as the status, is about the broker entered.
type Admin struct {
	link     *link
	siblings siblings[*Admin]
}

// NewAdmin returns an operator's client.
func NewAdmin(conn *nats.Conn, options ...Option) *Admin { return &Admin{link: newLink(conn, options)} }

// Close frees the client's subscription. It leaves the connection open.
func (a *Admin) Close() {
	a.link.close()
	a.siblings.close()
}

// Apply creates or replaces objects of the catalog, all or nothing.
func (a *Admin) Apply(ctx context.Context, request messages.Apply) (*messages.CatalogChanges, error) {
	return ask[messages.CatalogChanges](ctx, a, messages.VerbApply, request, repeatable.orTrial(request.DryRun))
}

// Drop removes one object from the catalog.
func (a *Admin) Drop(ctx context.Context, request messages.Drop) (*messages.CatalogChanges, error) {
	return ask[messages.CatalogChanges](ctx, a, messages.VerbDrop, request, once.orTrial(request.DryRun))
}

// Catalog returns the catalog, with its defaults filled in.
func (a *Admin) Catalog(ctx context.Context) (*messages.Catalog, error) {
	return ask[messages.Catalog](ctx, a, messages.VerbCatalog, messages.CatalogQuery{}, reading)
}

// Status tells how the broker and a page of its services are doing.
func (a *Admin) Status(ctx context.Context, query messages.StatusQuery) (*messages.Status, error) {
	return ask[messages.Status](ctx, a, messages.VerbStatus, query, reading)
}

// DeadLetter returns one dead letter, with its body.
func (a *Admin) DeadLetter(ctx context.Context, id uint64) (*messages.DeadLetter, error) {
	letter, err := ask[messages.DeadLetter](ctx, a, messages.VerbDeadShow, messages.DeadShow{ID: id}, reading)
	for err == nil && letter.Binary != nil && len(letter.Binary) < letter.Size {
		var part *messages.DeadLetter
		rest := messages.DeadShow{ID: id, Offset: uint64(len(letter.Binary))}
		part, err = ask[messages.DeadLetter](ctx, a, messages.VerbDeadShow, rest, reading)
		if err == nil {
			letter.Binary = append(letter.Binary, part.Binary...)
		}
	}
	return letter, err
}

// Handover lets a standby lead.
func (a *Admin) Handover(ctx context.Context, request messages.Handover) (*messages.HandedOver, error) {
	return ask[messages.HandedOver](ctx, a, messages.VerbHandover, request, once)
}

// Trim gives up all history before now, and returns when deleted data has left the files of every
// node that it could reach. For a large state that takes minutes.
func (a *Admin) Trim(ctx context.Context, request messages.Trim) (*messages.Trimmed, error) {
	return ask[messages.Trimmed](ctx, a, messages.VerbTrim, request, once)
}

// AdvanceClock moves the clock of a fork.
func (a *Admin) AdvanceClock(ctx context.Context, request messages.ClockAdvance) (*messages.ClockReading, error) {
	return ask[messages.ClockReading](ctx, a, messages.VerbClockAdvance, request, once)
}

// ResetClock sets the broker's time to its host's.
func (a *Admin) ResetClock(ctx context.Context, request messages.ClockReset) (*messages.ClockReading, error) {
	return ask[messages.ClockReading](ctx, a, messages.VerbClockReset, request, once)
}

// Extent tells what the journal holds.
func (a *Admin) Extent(ctx context.Context, query messages.StoreQuery) (*messages.StoreExtent, error) {
	return ask[messages.StoreExtent](ctx, a, messages.VerbStoreExtent, query, reading)
}

// Stored returns records, or a part of a snapshot, as they are stored. Package store reads them.
func (a *Admin) Stored(ctx context.Context, read messages.StoreRead) ([]byte, error) {
	if read.Snapshot != "" {
		return askRaw(ctx, a, messages.VerbStorePart, read, reading)
	}
	return askRaw(ctx, a, messages.VerbStoreRecords, read, reading)
}

// Pages goes through a listing, given a method of [Admin] or [Reader] and its query for the first page.
// It stops after an error.
func Pages[Query any, Listing messages.Listing, Asking interface {
	*Query
	Continue(after string)
}](ctx context.Context, list func(context.Context, Query) (Listing, error), query Query) iter.Seq2[Listing, error] {
	return func(yield func(Listing, error) bool) {
		for query := query; ; {
			page, err := list(ctx, query)
			if !yield(page, err) || err != nil || page.NextPage() == "" {
				return
			}
			Asking(&query).Continue(page.NextPage())
		}
	}
}

// effect tells what it would mean to send a command twice.
type effect int

const (
	reading effect = iota
	repeatable
	once
	// trial is a dry run, which changes nothing, but may take as long as the change.
	trial
)

// orTrial returns the effect of a command that may be a dry run.
func (e effect) orTrial(dryRun bool) effect {
	if dryRun {
		return trial
	}
	return e
}

// bulkPatience is for commands that are answered only when a big job is done.
const bulkPatience = time.Hour

// asker is an [Admin], a [Reader] or a [Client].
type asker interface {
	route(verb messages.Verb) (via *link, subject string)
}

func (a *Admin) route(verb messages.Verb) (*link, string) { return a.link, a.link.subjects.Admin(verb) }

func ask[Reply, Request any](
	ctx context.Context, a asker, verb messages.Verb, request Request, kind effect,
) (*Reply, error) {
	answer, err := askRaw(ctx, a, verb, request, kind)
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	return reply, readReply(answer, reply)
}

func askRaw[Request any](
	ctx context.Context, a asker, verb messages.Verb, request Request, kind effect,
) ([]byte, error) {
	data, err := messages.Encode(request)
	if err != nil {
		return nil, unencodable(err)
	}
	patience := replyPatience
	if kind == once || kind == trial {
		patience = bulkPatience
	}
	via, subject := a.route(verb)
	retrying := retry{link: via, changes: kind == repeatable || kind == once, once: kind == once}
	answer, err := retrying.request(ctx, &nats.Msg{Subject: subject, Data: data}, patience)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}

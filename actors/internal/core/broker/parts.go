package broker

import (
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/outbox"
	"github.com/parley/parley/actors/internal/core/queries"
	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/actors/internal/core/routes"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/actors/internal/core/scope"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/core/ticks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Layout numbers the way in which rows are stored. A store of another layout must be rebuilt. Raise
// it with any change to a table, to their order, or to the fields of a row.
const Layout = 5

// parts make up the broker's state, each with its own tables. Events rebuild all of them.
type parts struct {
	tables    *table.Set
	change    *change.Change
	holdings  *content.Holdings
	clock     change.Clock
	groups    *group.Groups
	scopes    *scope.Scopes
	scheduler *scheduler.Scheduler
	receipts  *receipts.Receipts
	dead      *deadletters.Letters
	outboxes  *outbox.Outboxes
	routes    *routes.Routes
	indexes   *queries.Indexes
	ticks     *ticks.Ticks

	// The broker's own.
	progress *table.Cell[progress]
	declared *table.Cell[declared]
	// contracts are by revision, and revisions has the latest of each contract.
	contracts table.Table[table.ID, *events.ContractDefined]
	revisions table.Table[table.Text, uint64]
	// paused has a row for each paused service.
	paused  table.Table[table.Text, *events.QueuePaused]
	cursors table.Table[table.Text, *events.SourceAdvanced]
	// backfills has the services whose groups are being filed under a new index or limit, each with the
	// name to go on from.
	backfills table.Table[table.Text, string]
}

// progress is how far the journal has been applied.
type progress struct {
	position uint64
	// These are of the latest entry.
	time            int64
	dialog, message uint64
	// restores are those that made versions leap, oldest first.
	restores []*events.Restored
}

func (p *progress) fields(c *table.Codec) {
	table.Number(c, &p.position)
	table.Number(c, &p.time)
	table.Number(c, &p.dialog)
	table.Number(c, &p.message)
	table.Slice(c, &p.restores, protoFields)
}

// declared is the catalog.
type declared struct {
	json []byte
	// compiled is made from that by a broker that runs.
	compiled *catalog.Catalog
}

func (d *declared) fields(c *table.Codec) { c.Bytes(&d.json) }

func protoFields[M any, P table.ProtoMessage[M]](row **M, c *table.Codec) { table.Proto[M, P](c, row) }

// newParts panics if the store fails.
func newParts(set *table.Set, queue *runqueue.Queue) parts {
	r := parts{tables: set, change: &change.Change{}}
	r.progress = table.NewCell(set, (*progress).fields)
	r.declared = table.NewCell(set, (*declared).fields)
	r.contracts = table.New[table.ID](set, protoFields[events.ContractDefined])
	r.revisions = table.New[table.Text](set, table.NumberFields[uint64])
	r.paused = table.New[table.Text](set, protoFields[events.QueuePaused])
	r.cursors = table.New[table.Text](set, protoFields[events.SourceAdvanced])
	r.holdings = content.New(set, r.change)
	r.clock = r.holdings.Clock
	r.dead = deadletters.New(set, r.holdings)
	r.groups = group.New(set, r.holdings, r.dead, queue)
	r.scheduler = scheduler.New(set, r.groups)
	r.scopes = scope.New(set, r.holdings, queue)
	r.receipts = receipts.New(set, r.holdings, r.scopes.Value)
	r.outboxes = outbox.New(set, r.holdings)
	r.indexes = queries.New(set, r.holdings)
	r.groups.StateChanged = r.indexes.File
	r.ticks = ticks.New(set)
	r.backfills = table.New[table.Text](set, table.StringFields)
	r.routes = routes.New(set, r.holdings)
	return r
}

// Position returns that of the latest entry.
func (r *parts) Position() uint64 { return r.progress.Get().position }

// Tables returns the rows, for writing them back between requests.
func (r *parts) Tables() *table.Set { return r.tables }

// StateBytes returns about the size of a snapshot before compression.
func (r *parts) StateBytes() uint64 { return r.holdings.TotalUsage().Sum() }

// revision returns the latest revision of a contract, or 0 for the built-in one.
func (r *parts) revision(contract string) uint64 {
	if revision := r.revisions.Get(table.Text(contract)); revision != nil {
		return *revision
	}
	return 0
}

// terms returns a revision of a contract; nil is the built-in contract.
func (r *parts) terms(revision uint64) *events.ContractDefined {
	if revision == 0 {
		return nil
	}
	return *r.contracts.Get(table.ID(revision))
}

func (r *parts) isPaused(service string) bool {
	return r.paused.Get(table.Text(service)) != nil
}

func (r *parts) cursor(source string) *events.SourceAdvanced {
	if row := r.cursors.Get(table.Text(source)); row != nil {
		return *row
	}
	return nil
}

// totals leaves out the transactions.
func (r *parts) totals() messages.Totals {
	totals := messages.Totals{
		Endpoints: r.groups.EndpointCount(), DeadLetters: r.dead.Len(), Scopes: r.scopes.Len(), Keys: r.scopes.Keys(),
		RememberedIDs: r.receipts.Len(),
	}
	for _, service := range r.scheduler.Services("") {
		totals.Groups += service.Groups
		totals.Messages += service.Depth
	}
	return totals
}

package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// Indexes and the lines of limited values follow from the catalog and the groups. When the catalog changes
// them, the groups that are there already are filed again in steps. Each node takes its own, with no entry.

// followCatalog starts a backfill for each service that has a new index, or limits by another header.
func (b *Broker) followCatalog(before *catalog.Catalog) {
	services := b.catalog.Declared().Services
	names := slices.Concat(slices.Collect(maps.Keys(services)), slices.Collect(maps.Keys(before.Declared().Services)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		hasNewIndex := b.indexes.Declare(name, services[name].Indexes)
		if !hasNewIndex && b.catalog.LimitedHeader(name) == before.LimitedHeader(name) {
			continue
		}
		*b.backfills.Edit(table.Text(name)) = ""
		if b.groups.HasNone(name) {
			b.endBackfill(name)
		}
	}
}

func (b *Broker) hasBackfill() bool { return b.backfills.Len() > 0 || b.indexes.HasDropped() }

// backfill takes one step. The caller must settle the groups that it touches.
func (b *Broker) backfill() {
	if !b.hasBackfill() {
		return
	}
	b.indexes.DeleteDropped(messages.SweepStep)
	budget := messages.SweepStep
	for service, from := range b.backfills.All() {
		for name, summary := range b.groups.From(string(service), *from) {
			if budget <= 0 {
				*b.backfills.Edit(service) = name.Name
				return
			}
			budget--
			if summary.HasState {
				// A large state takes as long as many groups.
				const groupBytes = 4 << 10
				state := b.groups.State(name).Body
				budget -= b.holdings.Size(state) / groupBytes
				b.indexes.File(name, state)
			}
			if summary.Depth > 0 {
				b.scheduler.Touch(name)
			}
		}
		b.endBackfill(string(service))
	}
}

func (b *Broker) endBackfill(service string) {
	b.indexes.MarkWhole(service)
	b.backfills.Delete(table.Text(service))
}

// Package queries finds groups by fields of their state.
//
// Its rows follow from the catalog and the states, so no event tells of them and no snapshot holds them.
package queries

import (
	"maps"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// index is one of a service's.
type index struct {
	name, pointer string
	// id owns its rows. An index that is dropped and declared again gets another.
	id string
	// whole tells that it has the groups that were there before it.
	whole bool
}

func (x *index) fields(c *table.Codec) {
	c.String(&x.name)
	c.String(&x.pointer)
	c.String(&x.id)
	c.Bool(&x.whole)
}

// valueIn returns what a state, which may be nil, is listed under, or "".
func (x *index) valueIn(state []byte) string {
	if state == nil {
		return ""
	}
	return table.Shorten(messages.ScalarAt(state, x.pointer))
}

// Indexes are those of one broker.
type Indexes struct {
	holdings  *content.Holdings
	byService table.Table[table.Text, []index]
	lastID    *table.Cell[uint64]
	// lists are under an index's id and a value. Each has the groups with that value, by name.
	lists table.Table[table.Name, table.Queue[struct{}]]
	order *table.Order[struct{}]
	// listings has the lists that each group is in, so that its old state need not be read.
	listings table.Table[group.Name, []table.Name]
	// dropped has the ids whose lists have yet to be deleted, each with its service and the value to go on from.
	dropped table.Table[table.Text, table.Name]
}

// New adds the tables of indexes to a set.
func New(set *table.Set, holdings *content.Holdings) *Indexes {
	const width = 32
	indexesFields := func(row *[]index, c *table.Codec) { table.Slice(c, row, (*index).fields) }
	namesFields := func(row *[]table.Name, c *table.Codec) { table.Slice(c, row, table.NameFields) }
	return &Indexes{
		holdings:  holdings,
		byService: table.New[table.Text](set, indexesFields),
		lastID:    table.NewCell(set, table.NumberFields[uint64]),
		lists:     table.New[table.Name](set, table.PlacesFields),
		order:     table.NewOrder(set, width, table.NoFields),
		listings:  table.New[group.Name](set, namesFields),
		dropped:   table.New[table.Text](set, table.NameFields),
	}
}

func (all *Indexes) of(service string) []index {
	if all.byService.Len() == 0 {
		return nil
	}
	if row := all.byService.Get(table.Text(service)); row != nil {
		return *row
	}
	return nil
}

// Declare gives a service these indexes, by name and pointer, in place of those that it has. It reports
// whether any is new. [Indexes.File] must then be called for each of its groups, and [Indexes.MarkWhole].
func (all *Indexes) Declare(service string, pointers map[string]string) (added bool) {
	var kept []index
	for _, old := range all.of(service) {
		if pointers[old.name] == old.pointer {
			kept = append(kept, old)
		} else {
			all.dropped.Edit(table.Text(old.id)).Owner = service
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pointers)) {
		if !slices.ContainsFunc(kept, func(old index) bool { return old.name == name }) {
			*all.lastID.Edit()++
			id := strconv.FormatUint(*all.lastID.Get(), 10)
			kept = append(kept, index{name: name, pointer: pointers[name], id: id})
			added = true
		}
	}
	all.set(service, kept)
	return added
}

// MarkWhole tells that all of a service's groups have been added.
func (all *Indexes) MarkWhole(service string) {
	marked := slices.Clone(all.of(service))
	for i := range marked {
		marked[i].whole = true
	}
	all.set(service, marked)
}

func (all *Indexes) set(service string, indexes []index) {
	if len(indexes) == 0 {
		all.byService.Delete(table.Text(service))
	} else {
		*all.byService.Edit(table.Text(service)) = indexes
	}
}

// File lists a group by its state, which may be none, and no longer by any other.
func (all *Indexes) File(name group.Name, state content.Body) {
	indexes := all.of(name.Owner)
	if indexes == nil && !all.HasDropped() {
		return
	}
	var keys []table.Name
	if indexes != nil {
		value := all.holdings.Read(state)
		for i := range indexes {
			if found := indexes[i].valueIn(value); found != "" {
				keys = append(keys, table.Name{Owner: indexes[i].id, Name: found})
			}
		}
	}
	all.relist(name, keys)
}

func (all *Indexes) listingOf(name group.Name) []table.Name {
	if row := all.listings.Get(name); row != nil {
		return *row
	}
	return nil
}

func (all *Indexes) relist(name group.Name, keys []table.Name) {
	before := all.listingOf(name)
	if slices.Equal(before, keys) {
		return
	}
	for _, key := range before {
		if !slices.Contains(keys, key) {
			all.unlist(key, placeOf(name.Name))
		}
	}
	for _, key := range keys {
		if !slices.Contains(before, key) {
			all.order.Insert(all.lists.Edit(key), placeOf(name.Name), struct{}{})
		}
	}
	if len(keys) == 0 {
		all.listings.Delete(name)
	} else {
		*all.listings.Edit(name) = keys
	}
}

// Want names the row that filing a group needs first, for [table.Set.Preload].
func (all *Indexes) Want(name group.Name) {
	if all.of(name.Owner) != nil {
		all.listings.Want(name)
	}
}

func placeOf(name string) table.Place { return table.PlaceAt(1, name) }

func (all *Indexes) unlist(key table.Name, place table.Place) {
	list := all.lists.Edit(key)
	all.order.Remove(list, place)
	if list.Len() == 0 {
		all.lists.Delete(key)
	}
}

// HasDropped reports whether [Indexes.DeleteDropped] has anything to do.
func (all *Indexes) HasDropped() bool { return all.dropped.Len() > 0 }

// DeleteDropped takes up to count groups out of indexes that have been dropped.
func (all *Indexes) DeleteDropped(count int) {
	for id, from := range all.dropped.All() {
		start := table.Name{Owner: string(id), Name: from.Name}
		for key, list := range all.lists.Range(start, table.Beyond(string(id))) {
			for range list.Len() {
				if count == 0 {
					all.dropped.Edit(id).Name = key.Name
					return
				}
				name := group.Name{Owner: from.Owner, Name: all.lists.Get(key).First().Name}
				isThisList := func(other table.Name) bool { return other == key }
				others := slices.DeleteFunc(slices.Clone(all.listingOf(name)), isThisList)
				all.relist(name, others)
				count--
			}
		}
		all.dropped.Delete(id)
	}
}

// Package queries finds groups by fields of their state.
//
// Its rows follow from the catalog and the states, so no event tells of them and no snapshot holds them.
package queries

import (
	"maps"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/internal/content"
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/table"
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
	// dropped has the ids whose lists have yet to be deleted, each with the value to go on from.
	dropped table.Table[table.Text, string]
}

// New adds the tables of indexes to a set.
func New(set *table.Set, holdings *content.Holdings) *Indexes {
	const width = 32
	return &Indexes{
		holdings:  holdings,
		byService: table.New[table.Text](set, func(row *[]index, c *table.Codec) { table.Slice(c, row, (*index).fields) }),
		lastID:    table.NewCell(set, table.NumberFields[uint64]),
		lists:     table.New[table.Name](set, table.PlacesFields),
		order:     table.NewOrder(set, width, table.NoFields),
		dropped:   table.New[table.Text](set, table.StringFields),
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
// whether any is new. [Indexes.Add] must then be called for each of its groups, and [Indexes.MarkWhole].
func (all *Indexes) Declare(service string, pointers map[string]string) (added bool) {
	var kept []index
	for _, old := range all.of(service) {
		if pointers[old.name] == old.pointer {
			kept = append(kept, old)
		} else {
			all.dropped.Edit(table.Text(old.id))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pointers)) {
		if !slices.ContainsFunc(kept, func(old index) bool { return old.name == name }) {
			*all.lastID.Edit()++
			kept = append(kept, index{name: name, pointer: pointers[name], id: strconv.FormatUint(*all.lastID.Get(), 10)})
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

// Add lists a group, unless it is listed already.
func (all *Indexes) Add(name group.Name, state content.Body) { all.Move(name, content.Body{}, state) }

// Move lists a group by its new state in place of its old. Either may be none.
func (all *Indexes) Move(name group.Name, before, after content.Body) {
	indexes := all.of(name.Owner)
	if indexes == nil {
		return
	}
	oldState := all.holdings.Read(before)
	newState := all.holdings.Read(after)
	for i := range indexes {
		from := table.Name{Owner: indexes[i].id, Name: indexes[i].valueIn(oldState)}
		to := table.Name{Owner: indexes[i].id, Name: indexes[i].valueIn(newState)}
		if from == to {
			continue
		}
		// An index that is not whole may or may not have the group.
		if all.has(from, name.Name) {
			all.unlist(from, placeOf(name.Name))
		}
		if to.Name != "" && !all.has(to, name.Name) {
			all.order.Insert(all.lists.Edit(to), placeOf(name.Name), struct{}{})
		}
	}
}

func placeOf(name string) table.Place { return table.PlaceAt(1, name) }

func (all *Indexes) has(key table.Name, name string) bool {
	if key.Name == "" {
		return false
	}
	list := all.lists.Get(key)
	if list == nil {
		return false
	}
	_, found := all.order.Get(list, placeOf(name))
	return found
}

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
		for key, list := range all.lists.Range(table.Name{Owner: string(id), Name: *from}, table.Beyond(string(id))) {
			for range list.Len() {
				if count == 0 {
					*all.dropped.Edit(id) = key.Name
					return
				}
				all.unlist(key, all.lists.Get(key).First().Place)
				count--
			}
		}
		all.dropped.Delete(id)
	}
}

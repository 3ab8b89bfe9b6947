package queries

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// Find yields, in order and from a name on, the groups of a service that have one of the wanted
// values, and whether each has the others too. It walks the shortest list.
func (all *Indexes) Find(
	service string, where map[string]messages.JSON, from string,
) (iter.Seq2[string, bool], *messages.Error) {
	var keys []table.Name
	for _, name := range slices.Sorted(maps.Keys(where)) {
		key, refusal := all.listFor(service, name, where[name])
		if refusal != nil {
			return nil, refusal
		}
		keys = append(keys, key)
	}
	slices.SortStableFunc(keys, func(a, b table.Name) int { return all.list(a).Len() - all.list(b).Len() })
	return func(yield func(string, bool) bool) {
		for item := range all.order.From(all.list(keys[0]), placeOf(from)) {
			lacksOne := slices.ContainsFunc(keys[1:], func(key table.Name) bool { return !all.has(key, item.Name) })
			if !yield(item.Name, !lacksOne) {
				return
			}
		}
	}, nil
}

func (all *Indexes) has(key table.Name, name string) bool {
	_, found := all.order.Get(all.list(key), placeOf(name))
	return found
}

func (all *Indexes) list(key table.Name) *table.Queue[struct{}] {
	if list := all.lists.Get(key); list != nil {
		return list
	}
	return &table.Queue[struct{}]{}
}

func (all *Indexes) listFor(service, name string, wanted messages.JSON) (table.Name, *messages.Error) {
	var names []string
	for _, x := range all.of(service) {
		names = append(names, x.name)
		if x.name != name {
			continue
		}
		value := table.Shorten(messages.ScalarAt(wanted, ""))
		switch {
		case value == "":
			return table.Name{}, messages.BadRequest.Errorf("where needs a string, a number or a boolean for %s",
				messages.Quote(name))
		case !x.whole:
			return table.Name{}, messages.Busy.Errorf("index %s is still being built; ask again in a moment",
				messages.Quote(name))
		}
		return table.Name{Owner: x.id, Name: value}, nil
	}
	return table.Name{}, messages.BadRequest.Errorf("service %s has no index %s (parley apply declares indexes)%s",
		messages.Quote(service), messages.Quote(name), messages.Suggest(name, names))
}

// Check compares the indexes that are whole with the groups. It holds them all in memory.
func (all *Indexes) Check(groups *group.Groups) error {
	var problems []error
	for service, indexes := range all.byService.All() {
		for _, x := range *indexes {
			if x.whole {
				problems = append(problems, all.checkIndex(groups, string(service), &x))
			}
		}
	}
	return errors.Join(problems...)
}

func (all *Indexes) checkIndex(groups *group.Groups, service string, x *index) error {
	want := map[string][]table.Place{}
	for key := range all.lists.Range(table.Name{Owner: x.id}, table.Beyond(x.id)) {
		want[key.Name] = nil
	}
	for name := range groups.From(service, "") {
		if value := x.valueIn(all.holdings.Read(groups.State(name).Body)); value != "" {
			want[value] = append(want[value], placeOf(name.Name))
		}
	}
	var problems []error
	for _, value := range slices.Sorted(maps.Keys(want)) {
		list := all.list(table.Name{Owner: x.id, Name: value})
		problems = append(problems, all.order.Check("index "+x.name+" at "+value, list, want[value], false))
	}
	return errors.Join(problems...)
}

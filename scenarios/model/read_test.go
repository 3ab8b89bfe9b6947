package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

// state is a group's. The zero value stands for none.
type state struct {
	value     string
	version   uint64
	expiresAt moment
	records   *records
}

// fields are the parts of a state at which an index may point.
type fields struct {
	Plan  any   `json:"plan"`
	Items []any `json:"items"`
}

var (
	indexNames = []string{"p", "q"}
	pointers   = map[string]func(fields) any{
		"/plan":    func(f fields) any { return f.Plan },
		"/items/0": func(f fields) any { return first(f.Items) },
	}
	// scalars has equal values that are spelled differently, and unequal ones that look alike.
	scalars = []string{`1`, `"1"`, `1.0`, `true`, `"\u0031"`, `"true"`}
)

func (g *game) drawState() messages.JSON {
	value := func() string { return pick(g, pick(g, scalars...), pick(g, scalars...), pick(g, "null", "[1]")) }
	object := fmt.Sprintf(`{"plan":%s,"items":[%s],"drawn":%d}`, value(), value(), g.drawn)
	return messages.JSON(pick(g, object, object, "null", strconv.Itoa(g.drawn)))
}

// matches decodes a state anew for each question, where the broker keeps an index.
func (w *world) matches(g place, where map[string]messages.JSON) bool {
	var has fields
	_ = json.Unmarshal([]byte(w.states[g].value), &has) // A state that is no object has no fields.
	for index, text := range where {
		var wanted any
		if json.Unmarshal(text, &wanted) != nil || pointers[w.declared[g.service].Indexes[index]](has) != wanted {
			return false
		}
	}
	return true
}

// listedStatus is the status that a reader is told.
func (w *world) listedStatus(g place) messages.GroupStatus {
	switch {
	case w.holder(g) != nil:
		return messages.GroupStatusLocked
	case w.limited(g):
		return messages.GroupLimited
	default:
		return w.status(g)
	}
}

// holdsAnything is false for a group that has only a lock.
func (w *world) holdsAnything(g place) bool {
	return w.states[g] != state{} || w.hasLane(g)
}

func (w *world) groupState(g place) messages.GroupState {
	s := w.states[g]
	return messages.GroupState{
		State: messages.JSON(cmp.Or(s.value, "null")), Version: s.version, ExpiresAt: timeOf(s.expiresAt),
		Status: w.listedStatus(g), Depth: len(w.waiting(g)),
	}
}

func (g *game) read() {
	service := pick(g, services...)
	g.readGroup(place{service, g.groupName(service)})
	g.readKeys(service)
	query := messages.ReadGroups{Prefix: pick(g, "", "", "~g", "x"), Where: map[string]messages.JSON{}}
	query.Limit = pick(g, 0, 1, 2)
	if g.oneIn(3) {
		query.Status = g.drawStatus()
	}
	for range pick(g, 1, 0, 2) {
		query.Where[pick(g, indexNames...)] = messages.JSON(pick(g, scalars...))
	}
	g.readGroups(service, query)
}

func (g *game) drawStatus() messages.GroupStatus {
	return pick(g, messages.GroupIdle, messages.GroupReady, messages.GroupLimited, messages.GroupRetrying,
		messages.GroupParked, messages.GroupStatusLocked)
}

// readIndexes asks each index for each value.
func (g *game) readIndexes() {
	service := pick(g, services...)
	for _, index := range slices.Sorted(maps.Keys(g.declared[service].Indexes)) {
		for _, value := range []string{`1`, `"1"`, `true`, `"true"`} {
			g.readGroups(service, messages.ReadGroups{Where: map[string]messages.JSON{index: messages.JSON(value)}})
		}
	}
}

func (g *game) readGroup(group place) {
	request := messages.ReadGroup{Group: group.name}
	got, refusal := rig.Read[messages.FoundGroup](g.rig, messages.VerbGroup, group.service, request)
	g.same("refusal", code(refusal), "")
	want := messages.FoundGroup{Found: g.holdsAnything(group), GroupState: g.groupState(group)}
	g.same(fmt.Sprint("group ", group), got, want)
	g.readRecords(group)
}

func (g *game) readGroups(service string, query messages.ReadGroups) {
	var wantRefusal messages.Code
	for index := range query.Where {
		if g.declared[service].Indexes[index] == "" {
			wantRefusal = messages.BadRequest
		}
	}
	var got, want []messages.NamedGroupState
	for more := true; more; more = query.After != "" {
		page, refusal := rig.Read[messages.GroupStates](g.rig, messages.VerbGroups, service, query)
		g.same("refusal", code(refusal), wantRefusal)
		got = append(got, page.Groups...)
		query.After = page.Next
	}
	for _, group := range filter(g.groupsOf(service), g.holdsAnything) {
		if wantRefusal == "" && g.fits(group, query.Prefix, query.Status) && g.matches(group, query.Where) {
			want = append(want, messages.NamedGroupState{Group: group.name, GroupState: g.groupState(group)})
		}
	}
	g.same(fmt.Sprint("groups of ", service, " for ", g.text(query)), got, want)
}

func (w *world) fits(g place, prefix string, status messages.GroupStatus) bool {
	return strings.HasPrefix(g.name, prefix) && (status == "" || w.listedStatus(g) == status)
}

func (g *game) readKeys(service string) {
	page, refusal := rig.Read[messages.Keys](g.rig, messages.VerbKeys, service, messages.ReadKeys{})
	g.same("refusal", code(refusal), "")
	var got, want []string
	for _, key := range page.Keys {
		got = append(got, fmt.Sprint(key.Key, " ", string(key.Value), " ", key.ExpiresAt.Sub(start)))
	}
	for key, value := range g.keys {
		if key.service == service {
			want = append(want, fmt.Sprint(key.name, " ", value.count, " ", value.expiresAt))
		}
	}
	slices.Sort(want)
	g.same("keys", got, want)
}

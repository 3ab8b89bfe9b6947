package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
)

// With returns the catalog with these objects added or replaced.
func (c *Catalog) With(objects *messages.Catalog) (*Catalog, *messages.Error) {
	declared := messages.Catalog{
		MessageTypes: merge(c.declared.MessageTypes, objects.MessageTypes, completeType),
		Contracts:    merge(c.declared.Contracts, objects.Contracts, maps.Clone),
		Services:     merge(c.declared.Services, objects.Services, completeService),
		State:        c.declared.State,
		Sources:      merge(c.declared.Sources, objects.Sources, func(s messages.Source) messages.Source { return s }),
		Sinks:        slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.declared.Sinks, objects.Sinks)))),
		Topics:       merge(c.declared.Topics, objects.Topics, func(t messages.Topic) messages.Topic { return t }),
		Schedules:    merge(c.declared.Schedules, objects.Schedules, completeSchedule),
	}
	if bounds := objects.State; bounds != nil {
		declared.State = &messages.TTLBounds{
			Min: cmp.Or(bounds.Min, messages.DefaultMinTTL), Max: cmp.Or(bounds.Max, messages.DefaultMaxTTL),
		}
	}
	levels := maps.Clone(c.priorities)
	for _, rule := range objects.Priorities {
		levels[rule.PriorityMatch] = rule.Level
	}
	for match, level := range levels {
		declared.Priorities = append(declared.Priorities, messages.Priority{PriorityMatch: match, Level: level})
	}
	slices.SortFunc(declared.Priorities, func(a, b messages.Priority) int {
		return cmp.Or(
			cmp.Compare(a.Contract, b.Contract), cmp.Compare(a.Local, b.Local), cmp.Compare(a.Remote, b.Remote))
	})
	next := index(declared, c)
	return next, next.check(objects)
}

func merge[Object any](old, added map[string]Object, complete func(Object) Object) map[string]Object {
	merged := make(map[string]Object, len(old)+len(added))
	maps.Copy(merged, old)
	for name, object := range added {
		merged[name] = complete(object)
	}
	return merged
}

func completeType(t messages.MessageType) messages.MessageType {
	if t.Schema != nil {
		t.Validation = cmp.Or(t.Validation, messages.ValidateJSONSchema)
		t.Schema = encode(t.Schema)
		// Needless escapes go, so that two spellings of one string are no change. Digits stay.
		if plain := t.Schema.Clone(); plain.Format() == nil {
			t.Schema = plain
		}
	}
	t.Validation = cmp.Or(t.Validation, messages.ValidateNone)
	return t
}

func completeService(s messages.Service) messages.Service {
	if s.Contracts == nil {
		s.Contracts = []string{messages.DefaultContract}
	}
	s.MaxAttempts = cmp.Or(s.MaxAttempts, new(messages.DefaultMaxAttempts))
	s.RetryDelay = cmp.Or(s.RetryDelay, new(messages.DefaultRetryDelay))
	s.OnPoison = cmp.Or(s.OnPoison, messages.PoisonPark)
	s.Brokers = slices.Clone(s.Brokers)
	slices.Sort(s.Brokers)
	return s
}

// Without returns the catalog less one object, which no other may refer to.
func (c *Catalog) Without(drop *messages.Drop) (*Catalog, *messages.Error) {
	declared := c.declared
	var refusal *messages.Error
	switch drop.Kind {
	case messages.KindMessageType:
		declared.MessageTypes, refusal = remove(declared.MessageTypes, drop, messages.NotFound)
	case messages.KindContract:
		declared.Contracts, refusal = remove(declared.Contracts, drop, messages.UnknownContract)
	case messages.KindService:
		declared.Services, refusal = remove(declared.Services, drop, messages.UnknownService)
	case messages.KindPriority:
		if _, found := c.priorities[drop.PriorityMatch]; !found {
			refusal = messages.NotFound.Errorf("there is no priority rule for %s", priorityName(drop.PriorityMatch))
		}
		declared.Priorities = slices.DeleteFunc(slices.Clone(declared.Priorities), func(rule messages.Priority) bool {
			return rule.PriorityMatch == drop.PriorityMatch
		})
	case messages.KindSource:
		declared.Sources, refusal = remove(declared.Sources, drop, messages.NotFound)
	case messages.KindSink:
		var left map[string]string
		left, refusal = remove(bySubject(declared.Sinks), drop, messages.NotFound)
		declared.Sinks = slices.Sorted(maps.Keys(left))
	case messages.KindTopic:
		declared.Topics, refusal = remove(declared.Topics, drop, messages.NotFound)
	case messages.KindSchedule:
		declared.Schedules, refusal = remove(declared.Schedules, drop, messages.NotFound)
	default:
		const kinds = "service, contract, message_type, priority, source, sink, topic or schedule"
		refusal = messages.BadRequest.Errorf("kind must be %s, not %s", kinds, messages.Quote(string(drop.Kind)))
	}
	if refusal != nil {
		return nil, refusal
	}
	next := index(declared, c)
	if dangling := next.check(&declared); dangling != nil {
		return nil, messages.Conflict.Errorf("%s %s is still used at %s in the catalog; change or drop that first",
			drop.Kind, messages.Quote(drop.Name), dangling.Path)
	}
	return next, nil
}

func remove[Object any](
	objects map[string]Object, drop *messages.Drop, missing messages.Code,
) (map[string]Object, *messages.Error) {
	if _, found := objects[drop.Name]; !found {
		return nil, missing.Errorf("there is no %s %s%s",
			drop.Kind, messages.Quote(drop.Name), suggest(drop.Name, objects))
	}
	objects = maps.Clone(objects)
	delete(objects, drop.Name)
	return objects, nil
}

// Diff lists the objects in which next differs.
func (c *Catalog) Diff(next *Catalog) []messages.CatalogChange {
	before, after := &c.declared, &next.declared
	return slices.Concat([]messages.CatalogChange{},
		diff(messages.KindMessageType, before.MessageTypes, after.MessageTypes),
		diff(messages.KindContract, before.Contracts, after.Contracts),
		diff(messages.KindService, before.Services, after.Services),
		diff(messages.KindPriority, byName(before.Priorities), byName(after.Priorities)),
		diff(messages.KindState,
			map[string]*messages.TTLBounds{"": before.State}, map[string]*messages.TTLBounds{"": after.State}),
		diff(messages.KindSource, before.Sources, after.Sources),
		diff(messages.KindSink, bySubject(before.Sinks), bySubject(after.Sinks)),
		diff(messages.KindTopic, before.Topics, after.Topics),
		diff(messages.KindSchedule, before.Schedules, after.Schedules),
	)
}

func diff[Object any](kind messages.ObjectKind, before, after map[string]Object) (changes []messages.CatalogChange) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		change := messages.CatalogChange{Kind: kind, Name: name}
		if object, found := before[name]; found {
			change.Before = encode(object)
		}
		if object, found := after[name]; found {
			change.After = encode(object)
		}
		if !bytes.Equal(change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	return changes
}

func byName(rules []messages.Priority) map[string]messages.Priority {
	named := make(map[string]messages.Priority, len(rules))
	for _, rule := range rules {
		named[priorityName(rule.PriorityMatch)] = rule
	}
	return named
}

func priorityName(match messages.PriorityMatch) string {
	return fmt.Sprintf("contract=%s local=%s remote=%s",
		cmp.Or(match.Contract, "*"), cmp.Or(match.Local, "*"), cmp.Or(match.Remote, "*"))
}

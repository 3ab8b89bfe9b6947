// Package index tells which stretches of the journal are about what, so that looking for one
// dialog, group or key does not mean reading all of history.
package index

import (
	"github.com/cespare/xxhash/v2"

	"github.com/parley/parley/messages/events"
)

// Term is the hash of something that an entry is about. Two things may share one, so an entry that
// is found by it must still be looked at. Terms are stored: changing one needs a new format.
type Term uint32

func term(kind, first, second uint64) Term {
	const golden, mixer = 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9
	sum := (kind*golden+first)*mixer ^ second*golden
	return Term((sum ^ sum>>29) * mixer >> 32)
}

// Name is the term of a service or another caller.
func Name(name string) Term { return term(1, xxhash.Sum64String(name), 0) }

// Group is the term of the groups with a name, in whatever service.
func Group(name string) Term { return term(2, xxhash.Sum64String(name), 0) }

// Dialog is the term of the dialog with a number.
func Dialog(number uint64) Term { return term(3, number, 0) }

// Key is the term of a key that was read or changed, in whatever scope.
func Key(key string) Term { return term(4, xxhash.Sum64String(key), 0) }

// Header is the term of a header of a message.
func Header(name, value string) Term {
	return term(5, xxhash.Sum64String(name), xxhash.Sum64String(value))
}

// Client is the term of a Parley-Client header.
func Client(client string) Term { return term(6, xxhash.Sum64String(client), 0) }

// Letter is the term of the deletion or redrive of a dead letter.
func Letter(id uint64) Term { return term(7, id, 0) }

// Setting is the term of the events for which [events.Event.IsSetting] holds. Formats 1 and 2 lack it.
func Setting() Term { return term(8, 0, 0) }

// Redriven is the term of a dialog's message going on as a post. Formats 1 and 2 lack it.
func Redriven(dialog uint64) Term { return term(9, dialog, 0) }

// Secret is the hash under which a stretch notes that a key was secret. The global scope's name is empty.
func Secret(scope, key string) uint64 { return xxhash.Sum64String(scope + " " + key) }

// Terms passes on what an entry is about, some of it several times.
func Terms(entry *events.Entry, each func(Term)) {
	if cause := entry.Cause; cause != nil {
		each(Name(cause.Name))
		each(Client(cause.Client))
		if cause.Group != "" {
			each(Group(cause.Group))
		}
		for _, read := range cause.Reads {
			each(Key(read.Key))
		}
	}
	var name, group string
	for _, event := range entry.Events {
		if event.Name != name {
			each(Name(event.Name))
		}
		if event.Group != "" && event.Group != group {
			each(Group(event.Group))
		}
		name, group = event.Name, event.Group
		if dialog := event.Dialog(); dialog != 0 {
			each(Dialog(dialog))
		}
		if event.Group == "" {
			termsOutsideGroups(event, each)
		}
		if removed := event.GetDeadLetterRemoved(); removed != nil {
			each(Letter(removed.Id))
		}
		message := event.Message()
		if dialog := message.GetFirstDialog(); dialog != 0 {
			each(Redriven(dialog))
		}
		for header, value := range message.GetHeaders() {
			each(Header(header, value))
		}
	}
}

func termsOutsideGroups(event *events.Event, each func(Term)) {
	if key := event.Key(); key != "" {
		each(Key(key))
	} else if death := event.Death(); death != nil {
		each(Name(death.Service))
		each(Group(death.Group))
	} else if event.IsSetting() {
		each(Setting())
	}
}

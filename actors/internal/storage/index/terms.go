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

// Crossing is the term of the opening of a side whose dialog began on another broker, under this number there.
func Crossing(origin string, dialog uint64) Term { return term(10, xxhash.Sum64String(origin), dialog) }

// Kept is the term of a turn that has committed, and left this message for its next. Formats 1 to 4 lack it.
func Kept(message uint64) Term { return term(11, message, 0) }

// Secret is the hash under which a stretch notes that a key was secret. The global scope's name is empty.
func Secret(scope, key string) uint64 { return xxhash.Sum64String(scope + " " + key) }

// termCollector finds the terms of entries. Neighbouring events and entries mostly share their names, which
// it then need not hash again. Some terms are still found several times.
type termCollector struct {
	terms []Term
	// These have been found last.
	name, client, group lastSeen
	dialog              uint64
}

// lastSeen is the text that was seen last, if any.
type lastSeen struct {
	text string
	set  bool
}

// changesTo remembers a text, and reports whether it differs from the one before.
func (r *lastSeen) changesTo(text string) bool {
	if r.set && r.text == text {
		return false
	}
	*r = lastSeen{text, true}
	return true
}

func (f *termCollector) reset() { *f = termCollector{terms: f.terms[:0]} }

func (f *termCollector) add(term Term) { f.terms = append(f.terms, term) }

func (f *termCollector) addName(name string) {
	if f.name.changesTo(name) {
		f.add(Name(name))
	}
}

func (f *termCollector) addGroup(group string) {
	if f.group.changesTo(group) {
		f.add(Group(group))
	}
}

func (f *termCollector) addEntry(entry *events.Entry) {
	if entry.Cause != nil {
		f.addCause(entry.Cause)
	}
	if kept := entry.KeptMessage(); kept != 0 {
		f.add(Kept(kept))
	}
	for _, event := range entry.Events {
		if event.Name != "" {
			f.addName(event.Name)
		}
		// Every commit has one, and it is about nothing more.
		if event.GetRequestRemembered() != nil {
			continue
		}
		f.addPlace(event)
		f.addContent(event)
	}
}

func (f *termCollector) addCause(cause *events.Cause) {
	f.addName(cause.Name)
	if f.client.changesTo(cause.Client) {
		f.add(Client(cause.Client))
	}
	if cause.Group != "" {
		f.addGroup(cause.Group)
	}
	for _, read := range cause.Reads {
		f.add(Key(read.Key))
	}
}

// addPlace adds the group or key that an event changes, or else what stands for that.
func (f *termCollector) addPlace(event *events.Event) {
	if event.Group != "" {
		f.addGroup(event.Group)
	} else if key := event.Key(); key != "" {
		f.add(Key(key))
	} else if death := event.Death(); death != nil {
		f.addName(death.Service)
		f.addGroup(death.Group)
	} else if event.IsSetting() {
		f.add(Setting())
	}
}

// addContent adds the dialog, dead letter and message that an event is about.
func (f *termCollector) addContent(event *events.Event) {
	if dialog := event.Dialog(); dialog != 0 && dialog != f.dialog {
		f.dialog = dialog
		f.add(Dialog(dialog))
	}
	if remote := event.GetEndpointOpened().GetRemote(); remote != nil && remote.BeganThere() {
		f.add(Crossing(remote.Origin, remote.Dialog))
	}
	if removed := event.GetDeadLetterRemoved(); removed != nil {
		f.add(Letter(removed.Id))
	}
	message := event.Message()
	if message == nil {
		return
	}
	if message.FirstDialog != 0 {
		f.add(Redriven(message.FirstDialog))
	}
	for header, value := range message.Headers {
		f.add(Header(header, value))
	}
}

package broker

import (
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// atomically makes what decide does one entry, or leaves no trace of it. What cannot be undone
// goes in kept, which may be nil and runs when the change is certain.
func (b *Broker) atomically(cause *events.Cause, decide func() *messages.Error, kept func()) *messages.Error {
	last := b.progress.Get()
	b.change.Start(b.change.Draft().Entry(b.now, cause, last.dialog, last.message), last.position+1)
	b.tables.Begin()
	var bytes int
	refusal := decide()
	if refusal == nil {
		bytes, refusal = b.seal()
	}
	if refusal != nil {
		b.undo()
		return refusal
	}
	b.settling = true
	b.tables.Keep()
	if kept != nil {
		kept()
	}
	b.keep(bytes)
	return nil
}

// alone is atomically for what the broker does by itself, in steps that are small by design.
func (b *Broker) alone(cause *events.Cause, decide, kept func()) {
	if refusal := b.atomically(cause, func() *messages.Error { decide(); return nil }, kept); refusal != nil {
		panic(refusal)
	}
}

// inEntries is alone for small steps that together may be too much for one entry, and that are each
// sound without those after them. Only the first entry tells what was received and read.
func (b *Broker) inEntries(cause *events.Cause, steps []func(), kept func()) {
	const fullBytes = messages.MaxEntryBytes / 4
	for {
		// The cause may be part of a draft, which does not outlast its entry.
		later := &events.Cause{Name: cause.Name, Client: cause.Client, Verb: cause.Verb, Group: cause.Group}
		b.alone(cause, func() {
			for size := 0; len(steps) > 0 && size < fullBytes; steps = steps[1:] {
				knownEvents, knownBodies := len(b.change.Events), len(b.change.Bodies)
				steps[0]()
				added := events.Entry{Events: b.change.Events[knownEvents:], Bodies: b.change.Bodies[knownBodies:]}
				size += added.SizeVT()
			}
		}, func() {
			if len(steps) == 0 {
				kept()
			}
		})
		if len(steps) == 0 {
			return
		}
		cause = later
	}
}

// seal finishes an entry, and returns its size.
func (b *Broker) seal() (bytes int, _ *messages.Error) {
	b.dead.DiscardHand()
	for name := range b.schedule.Touched {
		if messages.IsGenerated(name.Name) && b.groups.HasOnlyState(name) {
			b.command(name, &group.SetState{})
		}
	}
	bytes = b.change.SizeVT()
	if bytes > messages.MaxEntryBytes && b.change.Cause.GetOperations() != nil {
		// They serve only an export, so they must not cost a turn its commit.
		b.change.Cause.Operations = nil
		bytes = b.change.SizeVT()
	}
	if bytes > messages.MaxEntryBytes {
		return 0, messages.TooLarge.Errorf("the request would add %d bytes to the journal; the limit is %d. Split it",
			bytes, messages.MaxEntryBytes)
	}
	return bytes, nil
}

func (b *Broker) keep(bytes int) {
	entry := b.change.Entry
	b.holdings.Keep()
	b.dead.Forget()
	b.settle()
	draft := b.change.TakeDraft()
	switch {
	case len(entry.Events) == 0:
		draft.Recycle()
	case b.recorder == nil:
		b.count(entry, bytes)
		b.work.Entries = append(b.work.Entries, entry)
	default:
		b.count(entry, bytes)
		b.recorder(entry, bytes)
		draft.Recycle()
	}
	for _, advisory := range b.advisories {
		advisory.Position = b.Position()
		subject := messages.Subjects(b.config.Name).Advisory(advisory.Kind, advisory.Service)
		announce(b, subject, &advisory, len(advisory.Reason))
	}
	b.advisories = nil
}

// count moves the broker past an entry of its own making.
func (b *Broker) count(entry *events.Entry, bytes int) {
	b.reach(entry, bytes)
	b.countFlow(entry)
	b.work.Bytes += bytes
}

func (b *Broker) undo() {
	b.tables.Undo()
	b.holdings.Forget()
	b.dead.Forget()
	b.schedule.Forget()
	b.groups.Outbound()
	b.change.TakeDraft().Recycle()
	b.catalog = b.declared.Get().compiled
	b.advisories = nil
	b.newLetters = nil
}

// settle files the groups that have been touched.
func (b *Broker) settle() {
	b.settling = true
	b.schedule.Settle(b.present(), b.progress.Get().message)
	b.settling = false
}

package broker

import (
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// makeEntry runs decide, and makes one entry of its events. If decide refuses, all its changes are undone. What
// cannot be undone goes in kept, which may be nil and runs once the entry is certain.
func (b *Broker) makeEntry(cause *events.Cause, decide func() *messages.Error, kept func()) *messages.Error {
	last := b.progress.Get()
	b.change.Start(b.change.Arena().Entry(b.now, cause, last.dialog, last.message), last.position+1)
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
	b.keepEntry(bytes)
	return nil
}

// mustMakeEntry is [Broker.makeEntry] for what the broker does by itself, in steps too small to be refused.
func (b *Broker) mustMakeEntry(cause *events.Cause, decide, kept func()) {
	if refusal := b.makeEntry(cause, func() *messages.Error { decide(); return nil }, kept); refusal != nil {
		panic(refusal)
	}
}

// mustMakeEntries is [Broker.mustMakeEntry] for small steps that together may be too much for one entry. Each must
// be sound without those after it. Only the first entry tells what was received and read.
func (b *Broker) mustMakeEntries(cause *events.Cause, steps []func(), kept func()) {
	const fullBytes = messages.MaxEntryBytes / 4
	for {
		// The cause may be part of an arena, which does not outlast its entry.
		later := &events.Cause{Name: cause.Name, Client: cause.Client, Verb: cause.Verb, Group: cause.Group}
		b.mustMakeEntry(cause, func() {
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
	b.dead.DiscardPending()
	for name := range b.scheduler.Touched {
		if messages.IsGenerated(name.Name) && b.groups.HasOnlyState(name) {
			b.askGroup(name, &group.SetState{})
		}
	}
	bytes = b.change.SizeVT()
	if bytes > messages.MaxEntryBytes && b.change.Cause.GetOperations() != nil {
		// The operations are recorded only for exports, which is no reason to refuse a commit.
		b.change.Cause.Operations = nil
		bytes = b.change.SizeVT()
	}
	if bytes > messages.MaxEntryBytes {
		return 0, messages.TooLarge.Errorf("the request would add %d bytes to the journal; the limit is %d. Split it",
			bytes, messages.MaxEntryBytes)
	}
	return bytes, nil
}

func (b *Broker) keepEntry(bytes int) {
	entry := b.change.Entry
	b.holdings.Keep()
	b.dead.Forget()
	b.settle()
	arena := b.change.TakeArena()
	switch {
	case len(entry.Events) == 0:
		arena.Recycle()
	case b.recorder == nil:
		b.countEntry(entry, bytes)
		b.work.Entries = append(b.work.Entries, entry)
	default:
		b.countEntry(entry, bytes)
		b.recorder(entry, bytes)
		arena.Recycle()
	}
	for _, advisory := range b.advisories {
		advisory.Position = b.Position()
		subject := messages.Subjects(b.config.Name).Advisory(advisory.Kind, advisory.Service)
		announce(b, subject, &advisory, len(advisory.Reason))
	}
	b.advisories = nil
}

// countEntry moves the broker past an entry of its own making.
func (b *Broker) countEntry(entry *events.Entry, bytes int) {
	b.advancePast(entry, bytes)
	b.countFlow(entry)
	b.work.Bytes += bytes
}

func (b *Broker) undo() {
	b.tables.Undo()
	b.holdings.Forget()
	b.dead.Forget()
	b.scheduler.Forget()
	b.groups.Outbound()
	b.change.TakeArena().Recycle()
	b.catalog = b.declared.Get().compiled
	b.advisories = nil
	b.newLetters = nil
}

// settle files the groups that have been touched.
func (b *Broker) settle() {
	b.settling = true
	b.scheduler.Settle(b.present(), b.progress.Get().message)
	b.settling = false
}

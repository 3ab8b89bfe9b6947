package broker

import (
	"time"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/scope"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// This file is for a broker that has been rebuilt to be looked at, and never leads.

// StandAt sets the time from which ages and retries are judged, also backwards. Nothing falls due.
func (b *Broker) StandAt(now time.Time) {
	b.now = max(b.last.time, events.Nanos(now))
	b.mustRun(func() {
		for _, q := range b.queues {
			for _, ref := range q.groups.Scan {
				if ref.status != ref.queueStatus(b.now) {
					b.place(ref)
				}
			}
		}
	})
}

// Look answers an operator's request, which must be one that changes nothing.
func (b *Broker) Look(verb messages.Verb, request []byte) ([]byte, error) {
	admin, refusal := DecodeAdmin(verb, request)
	if refusal != nil {
		return nil, refusal
	}
	defer b.work.Reset()
	if failure := b.run(func() { refusal = admin(b, &Caller{ReplyTo: "look"}) }); failure != nil {
		return nil, failure
	}
	if refusal != nil {
		return nil, refusal
	}
	return b.work.Outgoing[len(b.work.Outgoing)-1].Payload.Encode()
}

// LookAtGroup returns the events that rebuild a group: none if it does not exist.
func (b *Broker) LookAtGroup(service, name string) (*events.Entry, error) {
	written := change.Change{Entry: &events.Entry{}}
	return written.Entry, b.run(func() {
		if q := b.queues[service]; q != nil && q.find(name) != nil {
			var frozen group.Freeze
			b.askGroup(q.find(name), &frozen)
			frozen.Image.Write(&written)
		}
	})
}

// LookAtKey returns a key as a listing shows it, or nil if it is absent. The global scope's name is empty.
func (b *Broker) LookAtKey(name, key string) (found *messages.Key, err error) {
	ref := b.scopes[name]
	if ref == nil {
		return nil, nil
	}
	err = b.run(func() {
		ask(b, &ref.actor, &b.scopeAsk, scope.Command(&scope.Scan{From: key, Each: func(first messages.Key) bool {
			if first.Key == key && !events.Due(events.Nanos(first.ExpiresAt), b.now) {
				found = &first
			}
			return false
		}}))
	})
	return found, err
}

package replay

import (
	"bytes"
	"errors"

	"github.com/parley/parley/messages/events"
)

// skimmedEntry is an entry whose events and bodies are still as they were stored. One commit may be about
// thousands of groups, and decoding it all takes far longer than reading it.
type skimmedEntry struct {
	// head has the entry's other fields, but for its cause, which no state depends on.
	head   *events.Entry
	events []skimmedEvent
	bodies [][]byte
	// encodedHead is kept only for its memory.
	encodedHead []byte
}

type skimmedEvent struct {
	encoded, name, group []byte
	// kind is the number of the field that has its fact.
	kind uint64
	fact []byte
}

var errMalformed = errors.New("it is malformed")

// read takes another entry, and reuses the memory of the one before.
func (s *skimmedEntry) read(encoded []byte) error {
	*s = skimmedEntry{head: &events.Entry{}, events: s.events[:0], bodies: s.bodies[:0], encodedHead: s.encodedHead[:0]}
	fields := fieldReader{rest: encoded}
	for from := encoded; fields.next(); from = fields.rest {
		switch fields.number {
		case entryCause:
		case entryEvents:
			s.events = append(s.events, skimmedEvent{encoded: fields.content})
			if !s.events[len(s.events)-1].findFields() {
				return errMalformed
			}
		case entryBodies:
			s.bodies = append(s.bodies, fields.content)
		default:
			s.encodedHead = append(s.encodedHead, from[:len(from)-len(fields.rest)]...)
		}
	}
	if len(fields.rest) > 0 {
		return errMalformed
	}
	return s.head.UnmarshalVT(s.encodedHead)
}

func (e *skimmedEvent) findFields() (wellFormed bool) {
	fields := fieldReader{rest: e.encoded}
	for fields.next() {
		switch fields.number {
		case eventName:
			e.name = fields.content
		case eventGroup:
			e.group = fields.content
		default:
			e.kind = fields.number
			e.fact = fields.content
		}
	}
	return len(fields.rest) == 0
}

// decode returns the entry with the events that are left in it, and with their bodies. It may be called once.
func (s *skimmedEntry) decode() (*events.Entry, error) {
	entry := s.head
	for i := range s.events {
		event := &events.Event{}
		if err := event.UnmarshalVT(s.events[i].encoded); err != nil {
			return nil, err
		}
		entry.Events = append(entry.Events, event)
		field := event.BodyField()
		if field == nil || *field == 0 {
			continue
		}
		if int(*field) > len(s.bodies) {
			return nil, errMalformed
		}
		if entry.Bodies == nil {
			entry.Bodies = make([][]byte, len(s.bodies))
		}
		if body := &entry.Bodies[*field-1]; *body == nil {
			// A row would otherwise keep all of the record in memory.
			*body = bytes.Clone(s.bodies[*field-1])
		}
	}
	return entry, nil
}

// plainPost is a post that waits, and has neither been delayed nor failed.
type plainPost struct {
	endpoint events.EndpointID
	message  uint64
	priority uint64
}

// plainPostAt returns the post that an event and the next one make, if that is plain and has a body of its own.
func (s *skimmedEntry) plainPostAt(at int) (post plainPost, found bool) {
	if at+1 >= len(s.events) || s.events[at].kind != eventEndpointOpened || s.events[at+1].kind != eventMessageQueued {
		return post, false
	}
	return post, post.readEndpoint(s.events[at].fact) && post.readQueued(s.events[at+1].fact, s.head.Shared)
}

func (p *plainPost) readEndpoint(encoded []byte) (plain bool) {
	oneWay := false
	fields := fieldReader{rest: encoded}
	for fields.next() {
		switch fields.number {
		case endpointID:
			p.endpoint = events.EndpointID(fields.value)
		case endpointPriority:
			p.priority = fields.value
		case endpointOneWay:
			oneWay = fields.value != 0
		case endpointHandle, endpointExpiresAt:
			return false
		}
	}
	return oneWay && len(fields.rest) == 0
}

func (p *plainPost) readQueued(encoded []byte, shared map[uint32]uint64) (plain bool) {
	var endpoint events.EndpointID
	var message []byte
	fields := fieldReader{rest: encoded}
	for fields.next() {
		switch fields.number {
		case queuedEndpoint:
			endpoint = events.EndpointID(fields.value)
		case queuedMessage:
			message = fields.content
		case queuedBody:
			if shared[uint32(fields.value)] != 0 {
				return false
			}
		case queuedFailure:
			return false
		}
	}
	return endpoint == p.endpoint && len(fields.rest) == 0 && p.readMessage(message)
}

func (p *plainPost) readMessage(encoded []byte) (plain bool) {
	fields := fieldReader{rest: encoded}
	for fields.next() {
		switch fields.number {
		case messageID:
			p.message = fields.value
		case messageArrivedAt:
			return false
		}
	}
	return len(fields.rest) == 0
}

package broker

import (
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Work is what the broker needs done: store the entries, and only then send the messages.
type Work struct {
	// Entries is empty if the broker has a [Recorder].
	Entries  []*events.Entry
	Outgoing []Outgoing
	// Bytes is roughly the size of both.
	Bytes int
	// DependsOnState is set if a message depends on the state, and so on this broker still being the leader.
	DependsOnState bool
}

// Recorder takes each entry as it is finished, with its encoded size. It must not keep the entry, whose
// memory serves the next.
type Recorder func(entry *events.Entry, size int)

// RecordTo gives a recorder the entries that have not been taken, and all later ones.
func (b *Broker) RecordTo(recorder Recorder) {
	b.recorder = recorder
	for _, entry := range b.work.Entries {
		recorder(entry, entry.SizeVT())
	}
	b.work.Entries = nil
}

// Outgoing is a reply or an announcement. What it refers to never changes.
type Outgoing struct {
	To      *Caller
	Payload Payload
	// Headers are those of the answer to a call.
	Headers messages.Headers
	// Refusal is set if the payload is one.
	Refusal *messages.Error
	// Tokens are those that the payload hands out.
	Tokens Tokens
	// safeIfStale marks a message that does no harm if it comes from a former leader.
	safeIfStale bool
}

// Payload is a message that is yet to be encoded.
type Payload interface {
	Encode() ([]byte, error)
}

// Tokens is a run of transaction tokens: those above After, up to Last.
type Tokens struct {
	After, Last uint64
}

type jsonPayload[T any] struct{ value *T }

func (p jsonPayload[T]) Encode() ([]byte, error) { return messages.EncodeSorted(p.value) }

type apiPayload[T messages.Frequent] struct{ value *T }

func (p apiPayload[T]) Encode() ([]byte, error) { return messages.EncodeFrequent(p.value) }

// Raw is a payload that needs no encoding.
type Raw []byte

// Encode returns the bytes.
func (p Raw) Encode() ([]byte, error) { return p, nil }

// Refusal returns the message that refuses a request.
func Refusal(to *Caller, refusal *messages.Error) Outgoing {
	return Outgoing{To: to, Payload: jsonPayload[messages.Refusal]{&messages.Refusal{Error: refusal}}, Refusal: refusal}
}

// Take moves the work that has built up to the end of into.
func (b *Broker) Take(into *Work) {
	into.Entries = append(into.Entries, b.work.Entries...)
	into.Outgoing = append(into.Outgoing, b.work.Outgoing...)
	into.Bytes += b.work.Bytes
	into.DependsOnState = into.DependsOnState || b.work.DependsOnState
	b.work.Reset()
}

// Reset empties the work, and keeps its room.
func (w *Work) Reset() {
	clear(w.Entries)
	clear(w.Outgoing)
	*w = Work{Entries: w.Entries[:0], Outgoing: w.Outgoing[:0]}
}

// Empty reports whether there is nothing to do.
func (w *Work) Empty() bool { return len(w.Entries) == 0 && len(w.Outgoing) == 0 }

func (b *Broker) send(message Outgoing, size int) {
	const overheadBytes = 256
	if message.To.ReplyTo == "" {
		// Nobody can learn these tokens, so nobody could commit them.
		b.releaseTokens(message.Tokens)
		return
	}
	b.work.Outgoing = append(b.work.Outgoing, message)
	b.work.Bytes += size + overheadBytes
	b.work.DependsOnState = b.work.DependsOnState || !message.safeIfStale
}

// Refuse answers a request with a refusal, in its turn.
func (b *Broker) Refuse(to *Caller, refusal *messages.Error) {
	b.send(Refusal(to, refusal), 0)
}

func answer[T any](b *Broker, to *Caller, reply *T, size int) {
	b.send(Outgoing{To: to, Payload: jsonPayload[T]{reply}}, size)
}

func announce[T any](b *Broker, subject string, news *T, size int) {
	b.send(Outgoing{To: &Caller{ReplyTo: subject}, Payload: jsonPayload[T]{news}, safeIfStale: true}, size)
}

// AppendBinary encodes the message if it answers the API, and reports whether it does.
func (out *Outgoing) AppendBinary(to []byte) ([]byte, bool) {
	switch payload := out.Payload.(type) {
	case apiPayload[messages.Reply]:
		return messages.AppendBinaryReply(to, payload.value), true
	case apiPayload[messages.BatchReply]:
		return messages.AppendBinaryReply(to, payload.value), true
	default:
		return to, false
	}
}

// BatchReplies returns the replies that a message holds, if it answers a batch.
func (out *Outgoing) BatchReplies() []messages.Reply {
	if batch, ok := out.Payload.(apiPayload[messages.BatchReply]); ok {
		return batch.value.Replies
	}
	return nil
}

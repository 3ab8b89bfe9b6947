// Package bundle carries several NATS messages in one. The Go client bundles calls and waiting
// receives, and the broker their answers. Unlike the requests of a batch, each has a reply subject of
// its own, and is answered in its own time.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/tinylib/msgp/msgp"

	"github.com/parley/parley/messages"
)

// Type marks a bundle, in [messages.HeaderType]. It is reserved, so no other message can have it, and
// a broker that knows no bundles refuses it.
const Type = messages.ReservedPrefix + "bundle"

const (
	// MaxItems bounds the messages in a bundle.
	MaxItems = 1024
	// MaxHeaders bounds the values in the headers of each.
	MaxHeaders = 64
	// fullBytes is where a larger bundle would save nothing more.
	fullBytes = 64 << 10
)

// Is reports whether a message is a bundle.
func Is(message *nats.Msg) bool { return message.Header.Get(messages.HeaderType) == Type }

// Inbox returns where the answer for a reply subject goes when it is in a bundle.
func Inbox(reply string) string { return reply[:strings.LastIndexByte(reply, '.')+1] + "~" }

// Item is one message of a bundle.
type Item struct {
	// Reply is the reply subject of a request, or the one that an answer is for.
	Reply  string
	Header nats.Header
	Data   []byte
}

// Builder makes a bundle. The zero value is empty.
type Builder struct {
	data  []byte
	count int
}

// Add reports false, and adds nothing, if the bundle has no room for the item under these limits.
func (b *Builder) Add(item Item, limits messages.Limits) bool {
	most := min(fullBytes, limits.RequestBytes())
	values := 0
	for _, given := range item.Header {
		values += len(given)
	}
	if b.count == MaxItems || values > MaxHeaders || len(b.data)+len(item.Data) > most {
		return false
	}
	data := b.data
	if b.count == 0 {
		data = append(data, messages.BinaryMark)
	}
	data = msgp.AppendString(data, item.Reply)
	data = msgp.AppendMapHeader(data, uint32(values))
	for name, given := range item.Header {
		for _, value := range given {
			data = msgp.AppendString(msgp.AppendString(data, name), value)
		}
	}
	data = msgp.AppendBytes(data, item.Data)
	if len(data) > most {
		return false
	}
	b.data = data
	b.count++
	return true
}

// Len returns the number of items.
func (b *Builder) Len() int { return b.count }

// Take returns the bundle as a message, whose payload is good until the next Add, and starts another.
func (b *Builder) Take(subject string) *nats.Msg {
	message := &nats.Msg{Subject: subject, Header: nats.Header{messages.HeaderType: {Type}}, Data: b.data}
	*b = Builder{data: b.data[:0]}
	return message
}

// Read returns the items in a bundle's payload. They are copies, so one that is kept does not hold on to all.
func Read(data []byte) ([]Item, error) {
	if !messages.IsBinary(data) {
		return nil, errors.New("it does not start with the byte 0xC1")
	}
	var items []Item
	for r := (reader{data: data[1:]}); len(r.data) > 0; {
		if len(items) == MaxItems {
			return nil, fmt.Errorf("it has over %d items", MaxItems)
		}
		items = append(items, r.item())
		if r.err != nil {
			return nil, fmt.Errorf("item %d: %w", len(items)-1, r.err)
		}
	}
	return items, nil
}

// reader reads nothing more after its first error.
type reader struct {
	data []byte
	err  error
}

func read[T any](r *reader, next func([]byte) (T, []byte, error)) (value T) {
	if r.err == nil {
		value, r.data, r.err = next(r.data)
	}
	return value
}

func (r *reader) item() Item {
	item := Item{Reply: read(r, msgp.ReadStringBytes)}
	item.Header = r.header()
	item.Data = bytes.Clone(read(r, msgp.ReadBytesZC))
	return item
}

func (r *reader) header() nats.Header {
	values := read(r, msgp.ReadMapHeaderBytes)
	if values > MaxHeaders {
		r.err = fmt.Errorf("it has over %d headers", MaxHeaders)
	}
	if values == 0 || r.err != nil {
		return nil
	}
	header := nats.Header{}
	for range values {
		name := read(r, msgp.ReadStringBytes)
		value := read(r, msgp.ReadStringBytes)
		if r.err == nil && (name == "" || strings.ContainsAny(name, ":\r\n") || strings.ContainsAny(value, "\r\n")) {
			r.err = fmt.Errorf("NATS could not carry its header %s", messages.Quote(name))
		}
		header.Add(name, value)
	}
	return header
}

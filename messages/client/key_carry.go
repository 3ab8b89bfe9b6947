package client

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/carry"
)

// ErrUnknownFields means that a stored value has fields which the program's type lacks, and that a
// change leaves it open where they belong. Nothing is written. A handler that returns it leaves
// its turn to another worker.
var ErrUnknownFields = carry.ErrUnknownFields

// Dropped is the type of a field that is to leave a group's state or a key's value, at its next
// write. A field that is only deleted from the struct is carried along, as one of a newer program's is.
//
//	type Order struct {
//		Count  int
//		Coupon client.Dropped `json:",omitzero"`
//	}
type Dropped = carry.Dropped

type keyID struct {
	name   string
	global bool
}

// memory is a [Store] that knows what was read through it: a [Client], or the [Ops] of a turn.
type memory interface {
	// noteRead is given a value, and a way to ask if its type left some of it behind.
	noteRead(key keyID, value messages.JSON, lacks func() bool)
	// valueRead returns the value from which a write has to carry fields, or nil.
	valueRead(ctx context.Context, key keyID) (messages.JSON, error)
	forget(key keyID)
}

func (k Key[T]) id() keyID { return keyID{k.Name, k.Global} }

// read runs a command that returns the stored value, which the caller may go on to change.
func (k Key[T]) read(ctx context.Context, store Store, name messages.Command, given *T) (T, bool, error) {
	result, err := k.run(ctx, store, name, given)
	value, found, err := decode[T](result, err)
	remembering, ok := store.(memory)
	switch {
	case !ok || err != nil:
	case hasFields(result.Value):
		remembering.noteRead(k.id(), result.Value, func() bool { return carry.Lacks(result.Value, &value) })
	default:
		remembering.forget(k.id())
	}
	return value, found, err
}

func hasFields(value messages.JSON) bool { return value.Kind() == '{' || value.Kind() == '[' }

// carry gives the value of a write the fields that T left behind when the key was read.
func (k Key[T]) carry(ctx context.Context, from memory, command *messages.StateCommand) error {
	if command.Command == messages.TryRemove {
		from.forget(k.id())
	}
	if command.Command != messages.AddOrUpdate && command.Command != messages.TryUpdate {
		return nil
	}
	stored, err := from.valueRead(ctx, k.id())
	if stored != nil {
		command.Value, err = carry.Replace[T](stored, command.Value)
	}
	if err != nil {
		return fmt.Errorf("write key %s: %w", messages.Quote(k.Name), err)
	}
	return nil
}

func (o *Ops) noteRead(key keyID, value messages.JSON, _ func() bool) {
	if o.read == nil {
		o.read = map[keyID]messages.JSON{}
	}
	o.read[key] = value
}

func (o *Ops) valueRead(ctx context.Context, key keyID) (messages.JSON, error) {
	value, known := o.read[key]
	if known || o.client == nil {
		return value, nil
	}
	return o.client.valueRead(ctx, key)
}

func (o *Ops) forget(key keyID) {
	delete(o.read, key)
	if o.client != nil && o.client.partly.has(key) {
		// Until the commit, the client would still find the old value.
		o.noteRead(key, nil, nil)
	}
}

// maxPartlyRead bounds the keys that a client tells apart. Past it, it takes every key for one of them.
const maxPartlyRead = 100_000

// partlyRead is the keys in which a client has met fields that its types lack. It keeps no values,
// which may be large and grow stale, so a write to one of them first reads it again.
type partlyRead struct {
	// inUse is false until the first key, which spares most clients the mutex.
	inUse atomic.Bool

	mutex      sync.Mutex
	keys       map[keyID]bool
	overflowed bool
}

func (c *Client) noteRead(key keyID, _ messages.JSON, lacks func() bool) {
	if !lacks() {
		return
	}
	p := c.partly
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.inUse.Swap(true) {
		p.keys = map[keyID]bool{}
	}
	if len(p.keys) < maxPartlyRead {
		p.keys[key] = true
	} else if !p.keys[key] {
		p.overflowed = true
	}
}

func (c *Client) valueRead(ctx context.Context, key keyID) (messages.JSON, error) {
	if !c.partly.has(key) {
		return nil, nil
	}
	found, err := c.State(ctx, messages.StateCommand{Command: messages.TryGetValue, Key: key.name, Global: key.global})
	return found.Value, err
}

func (c *Client) forget(key keyID) {
	if p := c.partly; p.inUse.Load() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.keys, key)
	}
}

func (p *partlyRead) has(key keyID) bool {
	if !p.inUse.Load() {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.overflowed || p.keys[key]
}

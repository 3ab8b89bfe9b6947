package content

import (
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// MaxInlineBytes is the largest body that stands in its holder's row. A larger one has a row of its
// own, so that it is stored once however many hold it, and is read only when it is needed.
const MaxInlineBytes = 1024

// Body is a message's body, a key's value or a group's state. The zero value is none.
type Body struct {
	inline []byte
	// id is set if it has a row of its own.
	id table.ID
}

// Fields lists a body's fields.
func (b *Body) Fields(c *table.Codec) {
	c.Bytes(&b.inline)
	table.Number(c, &b.id)
}

// Exists reports whether there is a body.
func (b Body) Exists() bool { return b.id != 0 || b.inline != nil }

// ID tells large bodies apart. It is 0 for a small one.
func (b Body) ID() uint64 { return uint64(b.id) }

// holding is kept apart from its body, so that a change of holders neither reads nor writes that.
type holding struct {
	holders, bytes int
	// account is that of the first holder.
	account Account
}

func (h *holding) fields(c *table.Codec) {
	table.Number(c, &h.holders)
	table.Number(c, &h.bytes)
	c.String(&h.account.Name)
	table.Number(c, &h.account.Kind)
}

type bodies struct {
	contents table.Table[table.ID, []byte]
	holdings table.Table[table.ID, holding]
	lastID   *table.Cell[table.ID]
	// ofEntry has the large bodies that the current entry has stored, by their index in it.
	ofEntry map[uint32]table.ID
	// unheld have lost their last holder. A later event of the entry may still take them.
	unheld []table.ID
	// read has a few that [bodies.ReadOnce] has returned during the entry.
	read map[table.ID][]byte
}

func newBodies(set *table.Set) bodies {
	return bodies{
		contents: table.New[table.ID](set, func(row *[]byte, c *table.Codec) { c.Bytes(row) }),
		holdings: table.New[table.ID](set, (*holding).fields),
		lastID:   table.NewCell(set, table.NumberFields[table.ID]),
	}
}

// Hold returns a body of the current entry, for a row that will later [Holdings.Release] it.
func (h *Holdings) Hold(index uint32, account Account) Body {
	content := h.Change.Body(index)
	switch {
	case len(content) > MaxInlineBytes:
		return h.Share(Body{id: h.storeOnce(index, content)}, account)
	case len(content) > 0:
		return h.Share(Body{inline: content}, account)
	default:
		return h.Share(Body{id: table.ID(h.Change.Shared[index])}, account)
	}
}

func (b *bodies) storeOnce(index uint32, content []byte) table.ID {
	if b.ofEntry[index] == 0 {
		if b.ofEntry == nil {
			b.ofEntry = map[uint32]table.ID{}
		}
		b.ofEntry[index] = *b.lastID.Get() + 1
		b.store(b.ofEntry[index], content)
	}
	return b.ofEntry[index]
}

func (b *bodies) store(id table.ID, content []byte) {
	*b.lastID.Edit() = max(id, *b.lastID.Get())
	*b.contents.Insert(id) = content
	b.holdings.Insert(id).bytes = len(content)
}

// Share gives a body one more holder.
func (h *Holdings) Share(body Body, account Account) Body {
	if body.id == 0 {
		h.add(account, len(body.inline))
		return body
	}
	held := h.holdings.Edit(body.id)
	if held.bytes == 0 {
		panic("a row refers to a body that is not stored")
	}
	if held.holders == 0 {
		held.account = account
		h.add(account, held.bytes)
	}
	held.holders++
	return body
}

// Release takes a holder from a body.
func (h *Holdings) Release(body Body, account Account) {
	if body.id == 0 {
		h.add(account, -len(body.inline))
		return
	}
	held := h.holdings.Edit(body.id)
	held.holders--
	if held.holders == 0 {
		h.add(held.account, -held.bytes)
		h.unheld = append(h.unheld, body.id)
	}
}

func (b *bodies) deleteUnheld() {
	for _, id := range b.unheld {
		if held := b.holdings.Get(id); held != nil && held.holders == 0 {
			b.holdings.Delete(id)
			b.contents.Discard(id)
		}
	}
}

// Read returns a body's content, which the caller must not change.
func (b *bodies) Read(body Body) []byte {
	if body.id == 0 {
		return body.inline
	}
	return *b.contents.Peek(body.id)
}

// ReadOnce is like [bodies.Read] for a body that the current entry may add again and again. It gives the
// same slice each time, wherever the body's row is, and so the entry holds it once.
func (b *bodies) ReadOnce(body Body) []byte {
	if body.id == 0 {
		return body.inline
	}
	if b.read[body.id] == nil {
		if b.read == nil {
			b.read = map[table.ID][]byte{}
		}
		b.read[body.id] = b.Read(body)
	}
	return b.read[body.id]
}

// Size returns the length of a body's content.
func (b *bodies) Size(body Body) int {
	if body.id == 0 {
		return len(body.inline)
	}
	return b.holdings.Peek(body.id).bytes
}

// IsShared reports whether several rows hold a body.
func (b *bodies) IsShared(body Body) bool {
	return body.id != 0 && b.holdings.Peek(body.id).holders > 1
}

// ApplyShared stores a body of a snapshot, for later entries to refer to.
func (h *Holdings) ApplyShared(shared *events.BodyShared) {
	h.store(table.ID(shared.Id), h.Change.Body(shared.Body))
}

// Shared yields the bodies that several rows hold.
func (b *bodies) Shared(yield func(Body) bool) {
	for id, held := range b.holdings.All() {
		if held.holders > 1 && !yield(Body{id: id}) {
			return
		}
	}
}

// Holders returns how many rows hold each large body, by its id. It is for checks of small states.
func (b *bodies) Holders() map[uint64]int {
	counts := map[uint64]int{}
	for id := range b.contents.All() {
		counts[uint64(id)] = b.holdings.Peek(id).holders
	}
	return counts
}

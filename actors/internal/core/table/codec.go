package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
)

// Fields passes each field of a row to a codec. That one list writes the row, reads it and
// measures it, so the three cannot differ. Changing it changes the store's layout.
type Fields[V any] func(row *V, c *Codec)

// Codec writes or reads the fields that it is given. It changes them only when it reads.
type Codec struct {
	// data is what has been written, or what is left to read.
	data    []byte
	reading bool
	// memory is about how many bytes the fields point to.
	memory int
}

// rowMark starts each stored row, as a store has no empty values.
const rowMark = 1

var errCutShort = errors.New("a row is cut short")

func encode[V any](c *Codec, row *V, fields Fields[V]) (stored []byte, memory int) {
	*c = Codec{data: append(c.data[:0], rowMark)}
	fields(row, c)
	return c.data, c.memory
}

// decode fills in a row, which then shares nothing with its stored form.
func decode[V any](stored []byte, row *V, fields Fields[V]) (memory int) {
	c := &Codec{data: stored, reading: true}
	c.take(1)
	fields(row, c)
	if len(c.data) > 0 {
		fail(errors.New("a row is too long"))
	}
	return c.memory
}

func (c *Codec) take(count int) []byte {
	if count < 0 || count > len(c.data) {
		fail(errCutShort)
	}
	taken := c.data[:count]
	c.data = c.data[count:]
	return taken
}

// Number is for a field of any integer type.
func Number[N ~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64](c *Codec, field *N) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, uint64(*field))
		return
	}
	number, size := binary.Uvarint(c.data)
	if size <= 0 {
		fail(errCutShort)
	}
	c.take(size)
	*field = N(number)
}

// length writes or reads how many of something follow.
func (c *Codec) length(count int) int {
	Number(c, &count)
	if c.reading && (count < 0 || count > len(c.data)) {
		fail(errCutShort)
	}
	return count
}

// has writes or reads whether something follows.
func (c *Codec) has(present bool) bool {
	var flag uint8
	if present {
		flag = 1
	}
	Number(c, &flag)
	return flag != 0
}

// Bool is for a flag.
func (c *Codec) Bool(field *bool) {
	if flag := c.has(*field); c.reading {
		*field = flag
	}
}

// String is for a text.
func (c *Codec) String(field *string) {
	size := c.length(len(*field))
	c.memory += size
	if c.reading {
		*field = string(c.take(size))
	} else {
		c.data = append(c.data, *field...)
	}
}

// Bytes is for bytes. Empty ones come back as nil.
func (c *Codec) Bytes(field *[]byte) {
	size := c.length(len(*field))
	c.memory += size
	if !c.reading {
		c.data = append(c.data, *field...)
	} else if size > 0 {
		*field = bytes.Clone(c.take(size))
	}
}

// Pointer is for a field that may be nil.
func Pointer[V any](c *Codec, field **V, fields Fields[V]) {
	if !c.has(*field != nil) {
		return
	}
	if c.reading {
		*field = new(V)
	}
	c.memory += sizeOf[V]()
	fields(*field, c)
}

// Slice is for a list, each of whose items takes at least a byte.
func Slice[V any](c *Codec, field *[]V, fields Fields[V]) {
	count := c.length(len(*field))
	if c.reading && count > 0 {
		*field = make([]V, count)
	}
	c.memory += cap(*field) * sizeOf[V]()
	for i := range *field {
		fields(&(*field)[i], c)
	}
}

// ProtoMessage is a pointer to a part of an event.
type ProtoMessage[M any] interface {
	*M
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// Proto is for a part of an event, which may be nil.
func Proto[M any, P ProtoMessage[M]](c *Codec, field **M) {
	Pointer(c, field, func(message *M, c *Codec) {
		var err error
		var size int
		if c.reading {
			size = c.length(0)
			err = P(message).UnmarshalVT(c.take(size))
		} else {
			size = c.length(P(message).SizeVT())
			start := len(c.data)
			c.data = slices.Grow(c.data, size)[:start+size]
			_, err = P(message).MarshalToSizedBufferVT(c.data[start:])
		}
		if err != nil {
			fail(err)
		}
		c.memory += size
	})
}

// NumberFields is the [Fields] of a row that is one number.
func NumberFields[N ~int | ~int64 | ~uint64](row *N, c *Codec) { Number(c, row) }

// StringFields is the [Fields] of a row that is one text.
func StringFields(row *string, c *Codec) { c.String(row) }

// NoFields is the [Fields] of an item whose place says all.
func NoFields(*struct{}, *Codec) {}

func sizeOf[V any]() int { return int(reflect.TypeFor[V]().Size()) }

// PlacesFields is the [Fields] of a row that is one queue of such items.
func PlacesFields(row *Queue[struct{}], c *Codec) { row.Fields(c, NoFields) }

// NameFields is the [Fields] of a row that is one name.
func NameFields(row *Name, c *Codec) {
	c.String(&row.Owner)
	c.String(&row.Name)
}

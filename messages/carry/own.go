package carry

import (
	"encoding"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ownTexts is how many an [Own] has room for. A later one may take the place of an earlier.
const ownTexts = 1 << 15

// Own knows the texts that a T was lately encoded to. Such a text is its own "before" for [Merge], which
// saves encoding the value once more. The zero value is empty, and it is safe for concurrent use.
type Own[T any] struct {
	once sync.Once
	seed maphash.Seed
	// hashes is nil if a T may not give back what it wrote.
	hashes []atomic.Uint64
	zero   []byte
}

func (o *Own[T]) prepare() {
	o.once.Do(func() {
		if isPlain(reflect.TypeFor[T](), map[reflect.Type]bool{}) {
			o.seed = maphash.MakeSeed()
			o.hashes = make([]atomic.Uint64, ownTexts)
			o.zero, _ = json.Marshal(new(T)) // Without it, the caller meets the error itself.
		}
	})
}

// Note is given what json.Marshal made of a T.
func (o *Own[T]) Note(text []byte) {
	o.prepare()
	if o.hashes != nil {
		hash := maphash.Bytes(o.seed, text)
		o.hashes[hash%ownTexts].Store(hash)
	}
}

// Before returns the encoding of a T that was decoded from stored, or of the zero value if stored is nil.
// It returns nil if it cannot tell.
func (o *Own[T]) Before(stored []byte) []byte {
	o.prepare()
	if o.hashes == nil || stored == nil {
		return o.zero
	}
	hash := maphash.Bytes(o.seed, stored)
	if o.hashes[hash%ownTexts].Load() != hash {
		return nil
	}
	return stored
}

var codecs = []reflect.Type{
	reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
}

// isPlain reports whether a type is sure to keep all of its own encoding when it decodes that. An
// interface may round a number, and a type's own methods may do anything.
func isPlain(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || t == reflect.TypeFor[time.Time]() {
		return true
	}
	seen[t] = true
	if slices.ContainsFunc(codecs, reflect.PointerTo(t).Implements) {
		return false
	}
	switch t.Kind() {
	case reflect.Interface:
		return false
	case reflect.Map:
		return isPlain(t.Key(), seen) && isPlain(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && !isPlain(field.Type, seen) {
				return false
			}
		}
		return true
	default:
		return true
	}
}

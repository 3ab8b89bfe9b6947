package messages

import (
	"errors"
	"sync"

	fast "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
)

// The messages of every turn go through the library's older interface, which is faster. It is not
// strict enough to read requests, which come from anyone. A differential test holds both interfaces
// to the reference implementation of encoding/json/v2.
//
// It is slow to leave out a zero time.Time, and quicker at omitempty than at omitzero. So
// these messages have pointers to optional times, and omitempty wherever the two mean the same.

// Frequent is the messages of the API.
type Frequent interface {
	Commit | State | Receive | Rollback | Renew | Reply | BatchReply
}

// Text that is not UTF-8 is left as it is, for the broker to refuse.
var asGiven = []fast.EncodeOptionFunc{fast.DisableHTMLEscape(), fast.DisableNormalizeUTF8()}

// EncodeFrequent is [EncodeSorted] for a message of the API.
func EncodeFrequent[T Frequent](value *T) ([]byte, error) {
	return fast.MarshalWithOption(value, asGiven...)
}

// DecodeFrequent is [Decode] for a reply of the API.
func DecodeFrequent[T Reply | BatchReply](data []byte, into *T) error {
	return fast.Unmarshal(data, into)
}

// Operations take more memory than all else in a request, and are done with once it has run.
const pooledOps = 4

var opsPool = sync.Pool{New: func() any { return new([pooledOps]Op) }}

// UnmarshalJSONFrom only gives the commit room that [Commit.Recycle] has given back. The library
// then decodes it as usual.
func (c *Commit) UnmarshalJSONFrom(*jsontext.Decoder) error {
	room, _ := opsPool.Get().(*[pooledOps]Op)
	c.Ops = room[:0]
	return errors.ErrUnsupported
}

// Recycle gives up a decoded commit's operations, to which nothing may still point.
func (c *Commit) Recycle() {
	if cap(c.Ops) == pooledOps {
		clear(c.Ops)
		opsPool.Put((*[pooledOps]Op)(c.Ops[:pooledOps]))
	}
	c.Ops = nil
}

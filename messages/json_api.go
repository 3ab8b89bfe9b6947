package messages

import (
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	fast "github.com/goccy/go-json"
)

// The messages of every turn go through a faster library, which a differential test holds to the
// same results. It is not strict enough to read requests, which come from anyone.

// That library is slow to leave out a zero time.Time, and quicker at omitempty than at omitzero. So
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

// UnmarshalJSONFrom reads a commit, into room that [Commit.Recycle] has given back if there is any.
func (c *Commit) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type fields Commit
	room, _ := opsPool.Get().(*[pooledOps]Op)
	c.Ops = room[:0]
	err := json.UnmarshalDecode(decoder, (*fields)(c))
	if len(c.Ops) == 0 {
		c.Ops = nil
		opsPool.Put(room)
	}
	return err
}

// Recycle gives up a decoded commit's operations, to which nothing may still point.
func (c *Commit) Recycle() {
	if cap(c.Ops) == pooledOps {
		clear(c.Ops)
		opsPool.Put((*[pooledOps]Op)(c.Ops[:pooledOps]))
	}
	c.Ops = nil
}

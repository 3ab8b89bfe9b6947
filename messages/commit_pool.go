package messages

import (
	"errors"
	"sync"

	"github.com/goccy/go-json/jsontext"
)

// Operations take more memory than all else in a request, and are done with once it has run.
const pooledOps = 4

var opsPool = sync.Pool{New: func() any { return new([pooledOps]Op) }}

// UnmarshalJSONFrom only gives the commit room that [Commit.Recycle] has given back. The library
// then decodes it.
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

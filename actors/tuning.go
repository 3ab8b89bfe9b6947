package actors

import (
	"cmp"
	"math"
)

// tuning is the part of a [Config] that is for Parley's own tests, and may change at any time.
type tuning struct {
	// RowCacheBytes, if set, bounds the rows in memory in place of MaxMemoryBytes. 1 keeps none, and
	// writes every change back; [math.MaxInt] keeps all.
	RowCacheBytes int
}

// rowCacheBytes returns the bound in the broker's terms, where 0 is none.
func (c *Config) rowCacheBytes() int {
	if c.RowCacheBytes == math.MaxInt {
		return 0
	}
	return cmp.Or(c.RowCacheBytes, c.memory.Rows)
}

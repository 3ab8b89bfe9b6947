package rig

import "math"

// Cache is a size for the rows that a broker keeps in memory. It must make no difference to callers.
type Cache struct {
	Name  string
	Bytes int
}

// Caches are the sizes that tests try.
var Caches = []Cache{{"nothing", 1}, {"a few rows", 8 << 10}, {"everything", math.MaxInt}}

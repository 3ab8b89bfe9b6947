package actors

// tuning is the part of a [Config] that is for Parley's own tests, and may change at any time.
type tuning struct {
	// RowCacheBytes, if set, bounds the rows in memory in place of MaxMemoryBytes. 1 keeps none, and
	// writes every change back; [math.MaxInt] keeps all.
	RowCacheBytes int
}

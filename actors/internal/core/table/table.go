package table

import "iter"

// Table is rows by key. A pointer to a row is good until the next [Set.Tidy], an undo, or its deletion.
//
// It is an interface because Go compiles the methods of a generic struct again in every package that can
// reach one, for each kind of row. That took seconds for each package that uses the broker.
type Table[K Key[K], V any] interface {
	// Len returns the number of rows.
	Len() int
	// Get returns a row, which the caller must not change, or nil.
	Get(key K) *V
	// Peek is like [Table.Get], but does not bring the row into the cache.
	Peek(key K) *V
	// Want returns a row if it is in memory. If it may be in the store, [Set.Preload] will load it.
	Want(key K) *V
	// Visit is for a row that a walk passes. The row is often used again, so it stays if there is room.
	Visit(key K) *V

	// Edit returns a row for the caller to change. One that is absent is made, with its zero value.
	Edit(key K) *V
	// Insert is [Table.Edit] for a key that is sure to have no row, which spares a look at the store.
	Insert(key K) *V
	// Delete removes a row, if there is one.
	Delete(key K)
	// Discard is [Table.Delete] for a row that is sure to be there, which spares reading it.
	Discard(key K)

	// Range yields the rows from one key up to, but without, another, in order. It does not bring them
	// into the cache. The caller may change the table meanwhile, but will not be shown rows that it adds.
	Range(from, to K) iter.Seq2[K, *V]
	// From is like [Table.Range] to the end of the table.
	From(from K) iter.Seq2[K, *V]
	// All is like [Table.Range] over the whole table.
	All() iter.Seq2[K, *V]

	// Check returns an error unless a table counts as many rows as it has.
	Check(what string) error
}

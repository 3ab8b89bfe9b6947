package messages

// Verbs that give the journal as it is stored, for backups and replay. They run beside the broker.
const (
	VerbStoreExtent  Verb = "store.extent"  // [StoreQuery], [StoreExtent]
	VerbStoreRecords Verb = "store.records" // [StoreRead], bytes
	VerbStorePart    Verb = "store.part"    // [StoreRead], bytes
)

// StoreQuery asks what the journal holds.
type StoreQuery struct {
	// Snapshots asks for their names too.
	Snapshots bool `json:"snapshots,omitzero"`
	// Hold is as in [StoreRead].
	Hold bool `json:"hold,omitzero"`
}

// StoreExtent answers [StoreQuery].
type StoreExtent struct {
	// First and Last are the sequences of records, and Bytes their size.
	First     uint64   `json:"first"`
	Last      uint64   `json:"last"`
	Bytes     uint64   `json:"bytes"`
	Snapshots []string `json:"snapshots,omitzero"`
}

// StoreRead asks for the records from First to Last, or for one part of a snapshot. The answer is,
// for each, its length as an unsigned varint and its bytes. It may stop anywhere, and is refused
// with [NotFound] if the first is not there.
type StoreRead struct {
	First    uint64 `json:"first,omitzero"`
	Last     uint64 `json:"last,omitzero"`
	Snapshot string `json:"snapshot,omitzero"`
	Part     int    `json:"part,omitzero"`
	// Index asks for a page of the index of the records from First on, in place of those. It is not
	// cut, and may be empty. With Brief it lacks its terms.
	Index bool `json:"index,omitzero"`
	Brief bool `json:"brief,omitzero"`
	// Offset is how much of the answer's start to leave out, to go on with one that was cut.
	Offset uint64 `json:"offset,omitzero"`
	// Hold keeps history from being trimmed for [TrimHold], unless the disk is low.
	Hold bool `json:"hold,omitzero"`
}

package messages

// Trim gives up all history before now. It is answered when no file of any node holds what was
// deleted before, but for what [Trimmed] names. Live state stays, and requests go on meanwhile.
type Trim struct {
	// DryRun only tells what would be given up, and what could not be reached.
	DryRun bool `json:"dry_run,omitzero"`
}

// Trimmed answers [Trim].
type Trimmed struct {
	// Position is where history starts now, or in a dry run would start.
	Position uint64 `json:"position"`
	// Bytes is the room that history took.
	Bytes uint64 `json:"bytes"`
	// Unreached names what may still hold deleted data. Backups, forks and logs may too, and are not named.
	Unreached []Unreached `json:"unreached,omitzero"`
}

// Unreached is a place from which a [Trim] cannot erase.
type Unreached struct {
	Kind UnreachedKind `json:"kind"`
	// Node is set if the place is on one of several.
	Node string `json:"node,omitzero"`
	// Name is that of a folder, a stream or a sink.
	Name string `json:"name,omitzero"`
	// Count is how many ids or dead letters there are.
	Count int `json:"count,omitzero"`
	// Reason tells why, and what would erase it.
	Reason string `json:"reason"`
}

// UnreachedKind tells what a place is.
type UnreachedKind string

// The kinds of places that a trim does not reach.
const (
	// UnreachedNode is a node that is absent, or failed to erase.
	UnreachedNode UnreachedKind = "node"
	// UnreachedDamaged is a store that a repair has set aside.
	UnreachedDamaged UnreachedKind = "damaged"
	// UnreachedJournal is the servers of an outside journal.
	UnreachedJournal UnreachedKind = "outside_journal"
	// UnreachedStream is a stream that a source reads.
	UnreachedStream UnreachedKind = "stream"
	// UnreachedSink is the streams that a sink fills.
	UnreachedSink UnreachedKind = "sink"
	// UnreachedIDs is the replies that are kept for requests' ids.
	UnreachedIDs UnreachedKind = "ids"
	// UnreachedDeadLetters is messages that were never consumed, and so not deleted.
	UnreachedDeadLetters UnreachedKind = "dead_letters"
)

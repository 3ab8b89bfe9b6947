package messages

import "time"

// StatusQuery asks how the broker and its services are doing.
type StatusQuery struct {
	// Service narrows the answer to one.
	Service string `json:"service,omitzero"`
	// Resources asks for the use of memory and disk, and for each service's [Flow].
	Resources bool `json:"resources,omitzero"`
	Page
}

// Status answers [StatusQuery].
type Status struct {
	Broker   string    `json:"broker"`
	Epoch    uint64    `json:"epoch"`
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	Totals
	// Full tells why new work is being refused, if it is.
	Full      string     `json:"full,omitzero"`
	Resources *Resources `json:"resources,omitzero"`
	// Nodes are the processes that can lead, where there can be several.
	Nodes    []Node          `json:"nodes,omitzero"`
	Services []ServiceStatus `json:"services"`
	// Sources and Sinks are on the first page, unless one service was asked for.
	Sources []SourceStatus `json:"sources,omitzero"`
	Sinks   []SinkStatus   `json:"sinks,omitzero"`
	Paged
}

// SourceStatus tells how far a source has come.
type SourceStatus struct {
	Name   string `json:"name"`
	Stream string `json:"stream"`
	// Sequence is that of the last message taken from the stream.
	Sequence uint64 `json:"sequence"`
	// Behind is how many more the stream held then.
	Behind uint64 `json:"behind"`
	// Problem tells why it has stopped. It goes on by itself when that is mended.
	Problem string `json:"problem,omitzero"`
}

// SinkStatus tells what waits to be published under one sink.
type SinkStatus struct {
	Subject    string   `json:"subject"`
	Depth      int      `json:"depth"`
	OldestWait Duration `json:"oldest_wait,omitzero"`
	// Problem tells why its first message has not been stored. It is tried again by itself.
	Problem string `json:"problem,omitzero"`
}

// Resources is what a broker uses, in bytes, and how far its history goes back.
type Resources struct {
	// Memory is the broker's own reckoning of its state, which MaxMemory bounds.
	Memory    uint64 `json:"memory"`
	MaxMemory uint64 `json:"max_memory"`
	// Stored is the journal and the snapshots.
	Stored uint64 `json:"stored"`
	// FreeDisk is absent if it is not known.
	FreeDisk    *uint64 `json:"free_disk,omitzero"`
	MinFreeDisk uint64  `json:"min_free_disk"`
	Snapshots   int     `json:"snapshots"`
	// SnapshotPosition is that of the latest snapshot, and OldestPosition the first that can be replayed.
	SnapshotPosition uint64 `json:"snapshot_position"`
	OldestPosition   uint64 `json:"oldest_position"`
	// Problem tells why the last snapshot or trim failed.
	Problem string `json:"problem,omitzero"`
	// LostPosts counts, since this leader's start, posts without a reply subject that had no room even as dead letters.
	LostPosts uint64 `json:"lost_posts,omitzero"`
}

// NodeRole is what a process does for its broker.
type NodeRole string

// The roles of a node.
const (
	NodeLeader  NodeRole = "leader"
	NodeStandby NodeRole = "standby"
	// NodeLoading is rebuilding the state.
	NodeLoading NodeRole = "loading"
	// NodeSilent has not been heard from for a while.
	NodeSilent NodeRole = "silent"
)

// Node is one process of a broker.
type Node struct {
	Name string   `json:"name"`
	Role NodeRole `json:"role"`
	// Lag is how many entries it has yet to apply.
	Lag uint64 `json:"lag"`
	// SilentFor is how long ago it was last heard from, if it is silent.
	SilentFor Duration `json:"silent_for,omitzero"`
	// Replica tells how its copy of the journal is doing, if it has one: leader, current, behind or offline.
	Replica string `json:"replica,omitzero"`
}

// Totals count all that the broker holds.
type Totals struct {
	Groups        int `json:"groups"`
	Endpoints     int `json:"endpoints"`
	Messages      int `json:"messages"`
	Transactions  int `json:"transactions"`
	DeadLetters   int `json:"dead_letters"`
	Scopes        int `json:"scopes"`
	Keys          int `json:"keys"`
	RememberedIDs int `json:"remembered_ids"`
}

// ServiceStatus is the state of one service's queue.
type ServiceStatus struct {
	Name        string `json:"name"`
	Paused      bool   `json:"paused,omitzero"`
	PauseReason string `json:"pause_reason,omitzero"`
	// Dropped marks a name that is not in the catalog and still has groups or dead letters.
	Dropped bool `json:"dropped,omitzero"`
	// Depth counts unconsumed messages, those in open transactions too.
	Depth int `json:"depth"`
	// OldestWait is the age of the oldest of them.
	OldestWait Duration `json:"oldest_wait,omitzero"`
	// Readers counts waiting receives.
	Readers   int `json:"readers"`
	Groups    int `json:"groups"`
	Endpoints int `json:"endpoints"`
	// Ready, Locked, Retrying and Parked count groups.
	Ready    int `json:"ready"`
	Locked   int `json:"locked"`
	Retrying int `json:"retrying"`
	Parked   int `json:"parked"`
	// ParkedDeadline is the first lifetime or timer that falls due in a parked group.
	ParkedDeadline time.Time `json:"parked_deadline,omitzero"`
	HalfEnded      HalfEnded `json:"half_ended,omitzero"`
	DeadLetters    int       `json:"dead_letters"`
	Flow           Flow      `json:"flow,omitzero"`
}

// Flow counts a service's messages since this leader's start. It is not stored.
type Flow struct {
	Queued   uint64 `json:"queued"`
	Consumed uint64 `json:"consumed"`
}

// HalfEnded counts, by age, the dialogs that only wait for a service to end its side. Each dialog
// is in one count. Old ones point to a handler that forgets to end.
type HalfEnded struct {
	UnderMinute int `json:"under_1m"`
	UnderHour   int `json:"under_1h"`
	UnderDay    int `json:"under_1d"`
	Older       int `json:"older"`
}

// AdvisoryKind names something that an operator should hear of.
type AdvisoryKind string

// The kinds of advisory.
const (
	AdvisoryParked     AdvisoryKind = "parked"
	AdvisoryDeadLetter AdvisoryKind = "dead_letter"
	AdvisoryPaused     AdvisoryKind = "paused"
)

// Advisory is published, once and unacknowledged, when the change that it tells of is on disk.
type Advisory struct {
	Kind     AdvisoryKind `json:"kind"`
	Service  string       `json:"service"`
	Group    string       `json:"group,omitzero"`
	Dialog   string       `json:"dialog,omitzero"`
	Reason   string       `json:"reason,omitzero"`
	Position uint64       `json:"position"`
	// Count is how many dead letters were made.
	Count int `json:"count,omitzero"`
}

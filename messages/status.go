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
	// Clock is there while Time is not that of the host.
	Clock *ClockGap `json:"clock,omitzero"`
	// Nodes are the processes that can lead, where there can be several.
	Nodes    []Node          `json:"nodes,omitzero"`
	Services []ServiceStatus `json:"services"`
	// Sources and Sinks are on the first page, unless one service was asked for.
	Sources []SourceStatus `json:"sources,omitzero"`
	Sinks   []SinkStatus   `json:"sinks,omitzero"`
	// Routes are on the first page, those with a backlog first: all, or those for the service that was asked for.
	// MoreRoutes counts any that did not fit.
	Routes     []RouteStatus `json:"routes,omitzero"`
	MoreRoutes int           `json:"more_routes,omitzero"`
	Paged
}

// ClockGap tells that the broker's time and its host's differ. [ClockReset] ends that.
type ClockGap struct {
	HostTime time.Time `json:"host_time"`
	// DoubtedFor is how much longer a leap of the host's clock must last to be believed. Without it,
	// the broker is ahead, and runs a tenth slow until the two meet.
	DoubtedFor Duration `json:"doubted_for,omitzero"`
}

// Resources is what a broker uses, in bytes, and how far its history goes back.
type Resources struct {
	// Memory is what the rows of state that are in memory take, by the broker's own reckoning.
	// MaxMemory sizes that cache and the broker's buffers.
	Memory    uint64 `json:"memory"`
	MaxMemory uint64 `json:"max_memory"`
	Cache     Cache  `json:"cache"`
	// State is what the state takes, of all services and other callers.
	State StateBytes `json:"state"`
	// Stored is the journal and the snapshots. LatestSnapshots is the part that the two take which
	// must stay, and History the rest.
	Stored          uint64 `json:"stored"`
	LatestSnapshots uint64 `json:"latest_snapshots"`
	History         uint64 `json:"history"`
	// StateStore is what the state's store takes on the leader's disk. It is not part of Stored.
	StateStore uint64 `json:"state_store"`
	// ReservedDisk is the part of the free disk that is kept for snapshots, the store and a drain. It
	// follows the size of the state. New work is refused when less than MinFreeDisk is free beyond it.
	ReservedDisk uint64 `json:"reserved_disk"`
	// FreeDisk is absent if it is not known.
	FreeDisk    *uint64 `json:"free_disk,omitzero"`
	MinFreeDisk uint64  `json:"min_free_disk"`
	Snapshots   int     `json:"snapshots"`
	// SnapshotPosition is that of the latest snapshot, and OldestPosition the first that can be replayed.
	SnapshotPosition uint64 `json:"snapshot_position"`
	OldestPosition   uint64 `json:"oldest_position"`
	// Problem tells why the last snapshot or trim failed.
	Problem string `json:"problem,omitzero"`
	// LostPosts counts, since this leader's start, posts without a reply subject that could not be kept.
	LostPosts uint64 `json:"lost_posts,omitzero"`
}

// Cache tells how well the rows in memory serve. Its counts are since this process loaded the state.
type Cache struct {
	// Limit is what [Resources].Memory may grow to.
	Limit uint64 `json:"limit"`
	// Hits and Misses count the reads that memory could answer, and those that went to the store.
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
	// Evictions counts rows that were dropped from memory, and Written those that were written back.
	Evictions uint64 `json:"evictions"`
	Written   uint64 `json:"written"`
}

// StateBytes is about the room that state takes in a snapshot, before compression.
type StateBytes struct {
	// Messages are those that wait, also under sinks, with their dialogs and timers.
	Messages    uint64 `json:"messages"`
	GroupState  uint64 `json:"group_state"`
	Keys        uint64 `json:"keys"`
	IDs         uint64 `json:"ids"`
	DeadLetters uint64 `json:"dead_letters"`
}

// Sum returns all of it.
func (s StateBytes) Sum() uint64 { return s.Messages + s.GroupState + s.Keys + s.IDs + s.DeadLetters }

// Without returns what is left beside a part. No figure goes below zero, since the pages of one
// status are read at different times.
func (s StateBytes) Without(part StateBytes) StateBytes {
	return StateBytes{
		Messages:    s.Messages - min(part.Messages, s.Messages),
		GroupState:  s.GroupState - min(part.GroupState, s.GroupState),
		Keys:        s.Keys - min(part.Keys, s.Keys),
		IDs:         s.IDs - min(part.IDs, s.IDs),
		DeadLetters: s.DeadLetters - min(part.DeadLetters, s.DeadLetters),
	}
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
	// PausedBy is the group whose message paused the queue under [PoisonPause], until that is skipped.
	PausedBy string `json:"paused_by,omitzero"`
	// Dropped marks a name that is not in the catalog and still has groups or dead letters.
	Dropped bool `json:"dropped,omitzero"`
	// Depth counts unconsumed messages, those in open transactions too.
	Depth int `json:"depth"`
	// MaxDepth is the service's quota, or 0 if it has none.
	MaxDepth int `json:"max_depth,omitzero"`
	// OldestWait is the age of the oldest message.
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
	// Limited counts the groups that would be ready but for a limit.
	Limited int `json:"limited,omitzero"`
	// ParkedDeadline is the first lifetime or timer that falls due in a parked group.
	ParkedDeadline time.Time `json:"parked_deadline,omitzero"`
	HalfEnded      HalfEnded `json:"half_ended,omitzero"`
	DeadLetters    int       `json:"dead_letters"`
	// Flow and State are there if resources were asked for.
	Flow  Flow       `json:"flow,omitzero"`
	State StateBytes `json:"state,omitzero"`
	// Brokers are those that the catalog names for it. All else is of this broker alone.
	Brokers []string `json:"brokers,omitzero"`
}

// AtQuota reports whether new dialogs and posts for the service are refused for its max_depth.
func (s *ServiceStatus) AtQuota() bool { return s.MaxDepth > 0 && s.Depth >= s.MaxDepth }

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

package messages

import "time"

// GroupStatus tells why a group is or is not being worked on.
type GroupStatus string

// The statuses of a group.
const (
	GroupIdle         GroupStatus = "idle"
	GroupReady        GroupStatus = "ready"
	GroupStatusLocked GroupStatus = "locked"
	GroupRetrying     GroupStatus = "retrying"
	GroupParked       GroupStatus = "parked"
	// GroupLimited would be ready but for a [DeliveryLimit].
	GroupLimited GroupStatus = "limited"
)

// GroupsQuery lists a service's groups by name.
type GroupsQuery struct {
	Service string      `json:"service"`
	Status  GroupStatus `json:"status,omitzero"`
	Prefix  string      `json:"prefix,omitzero"`
	// Reason is text that the last failure of the group's first message contains.
	Reason string `json:"reason,omitzero"`
	// ByFailure, with the status parked, lists them in the order in which they failed. That takes no
	// longer for the other groups that the service has.
	ByFailure bool `json:"by_failure,omitzero"`
	Page
}

// StatesQuery is an operator's [ReadGroups].
type StatesQuery struct {
	Service string `json:"service"`
	ReadGroups
}

// Groups answers [GroupsQuery].
type Groups struct {
	Groups []Group `json:"groups"`
	Paged
}

// Group describes a conversation group.
type Group struct {
	Name       string      `json:"name"`
	Status     GroupStatus `json:"status"`
	Depth      int         `json:"depth"`
	Endpoints  int         `json:"endpoints"`
	Priority   int         `json:"priority,omitzero"`
	OldestWait Duration    `json:"oldest_wait,omitzero"`
	// LockedBy is the Parley-Client header of the holder.
	LockedBy    string    `json:"locked_by,omitzero"`
	LockedUntil time.Time `json:"locked_until,omitzero"`
	// Attempts, Reason and RetryAt tell of the failures of its first message.
	Attempts int       `json:"attempts,omitzero"`
	Reason   string    `json:"reason,omitzero"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
	// Message is the id of its first message, if that has failed or been released. A [Skip] can name it.
	Message string `json:"message,omitzero"`
	// Releases counts how often workers have let it go, with a reason, since its last turn.
	Releases      int    `json:"releases,omitzero"`
	ReleaseReason string `json:"release_reason,omitzero"`
	// Limit describes the limit that it waits for. If that is a rate, RetryAt is when it next has room.
	Limit string `json:"limit,omitzero"`
	// Deadline is when its next lifetime, timer or TTL falls due.
	Deadline time.Time `json:"deadline,omitzero"`
	// StateExpiresAt is set if its state has a TTL.
	StateExpiresAt time.Time `json:"state_expires_at,omitzero"`
}

// DialogsQuery lists endpoints, oldest dialog first. Every filter is optional.
type DialogsQuery struct {
	Service string         `json:"service,omitzero"`
	Group   string         `json:"group,omitzero"`
	Dialog  string         `json:"dialog,omitzero"`
	Peer    string         `json:"peer,omitzero"`
	Status  EndpointStatus `json:"status,omitzero"`
	// HalfEnded picks endpoints whose dialog has failed or was ended by the peer. They may have unread messages.
	HalfEnded bool `json:"half_ended,omitzero"`
	// OlderThan picks endpoints that have had their status for this long.
	OlderThan Duration `json:"older_than,omitzero"`
	Page
}

// Dialogs answers [DialogsQuery].
type Dialogs struct {
	Endpoints []PlacedEndpoint `json:"endpoints"`
	Paged
}

// PlacedEndpoint is an endpoint with the place where it lives.
type PlacedEndpoint struct {
	Service string `json:"service"`
	Group   string `json:"group"`
	Endpoint
	// GoneAt is when the broker ends it, unless its service does. It is set once a dialog with a lifetime has failed.
	GoneAt time.Time `json:"gone_at,omitzero"`
	// PeerBroker is set if the other side is on another broker.
	PeerBroker string `json:"peer_broker,omitzero"`
}

// PeekQuery shows waiting messages and locks nothing: group by group, each in delivery order.
type PeekQuery struct {
	Service string `json:"service"`
	Group   string `json:"group,omitzero"`
	Page
}

// Peeked answers [PeekQuery].
type Peeked struct {
	Groups []PeekedGroup `json:"groups"`
	Paged
}

// PeekedGroup is a group's state and some of its waiting messages.
type PeekedGroup struct {
	Group   string      `json:"group"`
	Status  GroupStatus `json:"status"`
	State   JSON        `json:"state"`
	Version uint64      `json:"version"`
	// Offset counts the messages ahead of these, which were on earlier pages.
	Offset   int       `json:"offset,omitzero"`
	Messages []Message `json:"messages"`
	// TooLarge tells that no reply can hold the state with the next message, since max_payload has been
	// lowered. The state and the group's further messages are left out.
	TooLarge bool `json:"too_large,omitzero"`
}

// KeysQuery lists the keys of one scope, in order.
type KeysQuery struct {
	// Name is the caller whose scope is listed, unless Global is set.
	Name   string `json:"name,omitzero"`
	Global bool   `json:"global,omitzero"`
	Prefix string `json:"prefix,omitzero"`
	Page
}

// Keys answers [KeysQuery].
type Keys struct {
	Keys []Key `json:"keys"`
	// Brokers answers [ReadKeys]: those that the catalog names for the service. Each lists its own keys.
	Brokers []string `json:"brokers,omitzero"`
	Paged
}

// Key describes a key of shared state.
type Key struct {
	Key string `json:"key"`
	// Value is absent if it is secret or, since max_payload has been lowered, too large for a reply.
	Value     JSON      `json:"value,omitzero"`
	Secret    bool      `json:"secret,omitzero"`
	TooLarge  bool      `json:"too_large,omitzero"`
	Version   uint64    `json:"version"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Position is that of its last change, where a restore has made the version differ from it.
	Position uint64 `json:"position,omitzero"`
	// Broker is set where a client has listed it from another broker than the one that it entered.
	Broker string `json:"broker,omitzero"`
}

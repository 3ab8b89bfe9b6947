package messages

import "time"

// Verbs of the read subjects, beside [VerbGroups]. They take no lock and wait for no turn, and they see
// every change that has been acknowledged.
const (
	VerbGroup Verb = "group" // [ReadGroup], [FoundGroup]
	VerbKeys  Verb = "keys"  // [ReadKeys], [Keys]
)

// Read is where anyone who may see what a name holds asks about it.
func (s Subjects) Read(verb Verb, name string) string {
	return s.Prefix() + "read." + string(verb) + "." + name
}

// ReadGroup asks for one group's state.
type ReadGroup struct {
	Group string `json:"group"`
}

// FoundGroup answers [ReadGroup].
type FoundGroup struct {
	// Found is false for a group that holds nothing.
	Found bool `json:"found"`
	GroupState
}

// GroupState is a group as of its last commit.
type GroupState struct {
	// State is null, and Version 0, if it has none.
	State   JSON        `json:"state"`
	Version uint64      `json:"version"`
	Status  GroupStatus `json:"status"`
	// Depth counts its unconsumed messages.
	Depth int `json:"depth"`
	// ExpiresAt is set if the state has a TTL.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// TooLarge tells that the state is left out, since max_payload has been lowered.
	TooLarge bool `json:"too_large,omitzero"`
}

// ReadGroups lists a service's groups by name, with their states. Its verb is [VerbGroups].
type ReadGroups struct {
	Prefix string      `json:"prefix,omitzero"`
	Status GroupStatus `json:"status,omitzero"`
	// Where gives, by the name of an index of the service, the string, number or boolean that a state must have.
	Where map[string]JSON `json:"where,omitempty"`
	Page
}

// GroupStates answers [ReadGroups].
type GroupStates struct {
	Groups []NamedGroupState `json:"groups"`
	// Brokers are those that the catalog names for the service. Each lists its own groups.
	Brokers []string `json:"brokers,omitzero"`
	Paged
}

// NamedGroupState is one of [GroupStates].
type NamedGroupState struct {
	Group string `json:"group"`
	GroupState
}

// ReadKeys lists the keys of a name's own scope, in order. Secret values are left out.
type ReadKeys struct {
	Prefix string `json:"prefix,omitzero"`
	Page
}

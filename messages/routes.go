package messages

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// BrokerOf returns the broker that a spread service's named group lives on. It reads the first eight bytes
// of the name's SHA-256 as a big-endian number, and takes that modulo the length of the sorted list. Stored
// groups depend on it, so it never changes.
func BrokerOf(name string, brokers []string) string {
	if len(brokers) == 1 {
		return brokers[0]
	}
	if !slices.IsSorted(brokers) {
		brokers = slices.Sorted(slices.Values(brokers))
	}
	sum := sha256.Sum256([]byte(name))
	return brokers[binary.BigEndian.Uint64(sum[:8])%uint64(len(brokers))]
}

// KeyPlacement says what becomes of a spread service's keys.
type KeyPlacement string

// KeysPerBroker lets a spread service use keys, although each of its brokers has its own.
const KeysPerBroker KeyPlacement = "per_broker"

// Accept narrows who may begin a dialog with a service, or post to it. A list that is absent lets all.
type Accept struct {
	// Brokers are those whose routes it takes, beside its own.
	Brokers []string `json:"brokers,omitzero"`
	// Services are the senders that it takes, on any broker. They may include [FromPost] and its like.
	Services []string `json:"services,omitzero"`
}

const (
	// VerbRoute is what history calls the changes that come from another broker.
	VerbRoute Verb = "route"
	// HeaderRoute has the version of the packets between brokers.
	HeaderRoute = "Parley-Route"
	// ToRoute is whom the room of the items that wait for other brokers is charged to.
	ToRoute = "parley/route"
)

// Route is where the broker with this name, and nobody else, speaks to this one.
func (s Subjects) Route(from string) string { return s.Prefix() + "route." + from }

// RouteStatus tells what passes between this broker and another for one service.
type RouteStatus struct {
	Broker  string `json:"broker"`
	Service string `json:"service"`
	// Depth counts the messages, ends and errors that wait for the service there.
	Depth      int      `json:"depth"`
	OldestWait Duration `json:"oldest_wait,omitzero"`
	// Problem tells why they wait. They are sent again by themselves.
	Problem string `json:"problem,omitzero"`
	// Sent counts those that the other broker has stored, and Received those that it has sent for the
	// service here. Both start again when the link breaks.
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
}

package engine

import (
	"fmt"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// Replay applies a record of the journal to a broker.
func Replay(into *broker.Broker, record persistence.Record) error {
	entries := make([]*events.Entry, len(record.Entries))
	for i, stored := range record.Entries {
		entries[i] = &events.Entry{}
		if err := entries[i].UnmarshalVT(stored); err != nil {
			return fmt.Errorf("decode the entry at position %d: %w", uint64(record.First)+uint64(i), err)
		}
	}
	return into.Replay(entries)
}

package display

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

// BeyondPayload tells why a value is left out of a reply.
const BeyondPayload = "does not fit in the NATS server's max_payload"

// Keys shows a page of shared state as a table.
func Keys(page *messages.Keys) []string {
	header := []string{"KEY", "VERSION", "EXPIRES", "VALUE"}
	showsBroker := slices.ContainsFunc(page.Keys, func(key messages.Key) bool { return key.Broker != "" })
	if showsBroker {
		header = slices.Insert(header, 1, "BROKER")
	}
	return TableOf(page.Keys, header, func(key *messages.Key) []string {
		value := messages.Clip(string(key.Value), CellBytes)
		if key.Secret {
			value = replay.Masked
		} else if key.TooLarge {
			value = "(" + BeyondPayload + ")"
		}
		row := []string{key.Key, strconv.FormatUint(key.Version, 10), cmp.Or(Moment(key.ExpiresAt), "never"), value}
		if showsBroker {
			row = slices.Insert(row, 1, cmp.Or(key.Broker, "(this one)"))
		}
		return row
	})
}

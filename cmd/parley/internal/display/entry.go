package display

import (
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

// Entry shows an entry of the journal, as the log does.
func Entry(entry replay.Entry) []string {
	lines := []string{fmt.Sprintf("%d  %s  %s", entry.Position, Instant(entry.Time), entry.Text)}
	for _, fact := range entry.Facts {
		lines = append(lines, fmt.Sprintf("    %s: %s", fact.Place(), fact.Text))
	}
	for _, read := range entry.Reads {
		found := fmt.Sprint("at version ", read.Version)
		if read.Version == 0 {
			found = "absent"
		}
		kind := "key"
		if read.Global {
			kind = "global key"
		}
		lines = append(lines, fmt.Sprintf("    (found %s %s %s)", kind, messages.Quote(read.Key), found))
	}
	return lines
}

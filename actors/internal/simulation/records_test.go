package simulation

import (
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

// crowdRecords appends more records to a group than one step erases, or drops some.
func (w *world) crowdRecords(group string) []messages.Op {
	if w.random.IntN(3) == 0 {
		from := uint64(w.random.IntN(2 * messages.EraseStep))
		before := pick(w, nil, new(from+1), new(from+2*messages.EraseStep))
		return []messages.Op{{Kind: messages.OpDropRecords, Group: group, From: from, Before: before}}
	}
	state := messages.StateCommand{Value: w.crowdState()}
	ops := []messages.Op{{Kind: messages.OpSetState, Group: group, StateCommand: state}}
	for range pick(w, 1, 1, 3, 2*messages.EraseStep) {
		text := strings.Repeat("r", pick(w, 1, 1, 1, 2000))
		record := messages.StateCommand{Value: messages.JSON(strconv.Quote(text))}
		ops = append(ops, messages.Op{Kind: messages.OpAppend, Group: group, StateCommand: record})
	}
	return ops
}

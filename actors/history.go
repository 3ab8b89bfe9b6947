package actors

import (
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/persistence"
)

// Journal returns a reader of the broker's history, which works until Stop. It is nil while a node
// has yet to reach its cluster.
func (b *Broker) Journal() *persistence.Reader { return b.process.Journal() }

// HistoryRoom returns what a [replay.History] in the broker's process may take: its share of
// [Config.MaxMemoryBytes], and the data directory's disk for as long as the broker has enough of that.
func (b *Broker) HistoryRoom() replay.Room {
	return replay.Room{MemoryBytes: b.pastBytes, Dir: b.process.ScratchDir(), HasDisk: b.process.ScratchFits}
}

// OnTrim has every [messages.Trim] call forget on this node, and wait for it. It is for whatever in
// the process keeps past states, as a history of package replay does until it is closed.
func (b *Broker) OnTrim(forget func()) { b.process.OnErase(forget) }

// Package memory shares out the one figure that an operator gives, --max-memory, among all that
// grows with the state or the load.
//
// The shares add up to about the figure. The program itself, garbage, and what NATS holds come on
// top, and are why the process may take twice as much.
package memory

import (
	"cmp"
	"math"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

const (
	// MinBytes is the least figure. Below it the caches would save nothing beside the program's own size.
	MinBytes = 32 << 20
	// maxDefaultBytes bounds the default. Every buffer has its full size by then, more rows are more
	// for the collector to walk, and the system caches the store's files anyway.
	maxDefaultBytes = 2 << 30
	// leastOverheadBytes is what the program and the buffers of fixed size need under load.
	leastOverheadBytes = 384 << 20
	// leastBufferBytes lets a buffer hold a few of the largest requests, whatever the figure.
	leastBufferBytes = 2 * messages.EmbeddedMaxPayloadBytes
)

// Shares are sizes in bytes.
type Shares struct {
	// Total is the figure that the others are parts of.
	Total int

	// Caches are those of the live state, on a leader or a standby. They get half.
	Caches
	// Past is for all the past states that the console holds at a time. See [CachesOf].
	Past int

	// Unread bounds the requests that nats.go holds for the gateway.
	Unread int
	// Admitted bounds the requests that have been taken in and not yet run.
	Admitted int
	// Unstored bounds the entries and replies of the record that is filling. Two more records can
	// be on their way, one to the disk and one to the callers.
	Unstored int
	// Pulled bounds what all sources together have pulled and not yet stored.
	Pulled int

	// Node is for the journal's server on a cluster.
	Node embedded.NodeMemory
}

// Caches are the sizes of what one state keeps in memory.
type Caches struct {
	// Rows bounds the decoded rows, unwritten ones too.
	Rows int
	// Store is the store's block cache.
	Store int
}

// Share divides a figure. Zero means the default, and one below [MinBytes] is raised to that.
func Share(figure uint64) Shares {
	if figure == 0 {
		shares := Share(defaultFigure())
		// Posts beyond this are lost, which nobody should risk without having asked to save memory.
		shares.Unread = messages.MaxAdmittedBytes
		return shares
	}
	total := int(min(max(figure, MinBytes), math.MaxInt/4))
	buffer := func(oneIn, most int) int { return min(max(total/oneIn, leastBufferBytes), most) }
	return Shares{
		Total:    total,
		Caches:   CachesOf(total / 2),
		Past:     total / 8,
		Unread:   buffer(8, messages.MaxAdmittedBytes),
		Admitted: buffer(8, messages.MaxAdmittedBytes),
		Unstored: min(total/32, messages.MaxUnstoredBytes),
		Node:     nodeMemoryOf(total),
		Pulled:   buffer(32, messages.MaxAdmittedBytes),
	}
}

// nodeMemoryOf gives times where NATS has no bound in bytes. Each is about how long the fastest writing
// takes to fill half of the figure.
func nodeMemoryOf(total int) embedded.NodeMemory {
	// A commit after a longer pause than a block's lifetime reads the block again, and a node that
	// stalls for longer than a link's patience has to catch up. The most is NATS's default for both.
	const leastLifetime, leastPatience, most = 250 * time.Millisecond, time.Second, 10 * time.Second
	scaled := time.Duration(min(total>>20, 1<<20)) * time.Millisecond
	return embedded.NodeMemory{
		CatchUpBytes:  min(max(total/32, leastBufferBytes), messages.MaxUnstoredBytes),
		BlockLifetime: min(max(scaled/2, leastLifetime), most),
		LinkPatience:  min(max(2*scaled, leastPatience), most),
	}
}

// CachesOf divides what one state may take between its rows and its store.
func CachesOf(bytes int) Caches {
	// The system caches the store's files too, and nothing else spares a row its decoding.
	store := bytes / 4
	return Caches{Rows: bytes - store, Store: store}
}

// ProcessBytes is the resident size that the whole process should keep to. It leaves an eighth of twice
// the figure, or of the container, for what comes faster than the collector.
func (s Shares) ProcessBytes() uint64 {
	allowed := uint64(s.Total + max(s.Total, leastOverheadBytes))
	return min(allowed, cmp.Or(machineBytes(), allowed)) / 8 * 7
}

func defaultFigure() uint64 {
	return min(cmp.Or(machineBytes()/messages.DefaultMemoryShare, maxDefaultBytes), maxDefaultBytes)
}

// machineBytes returns the memory of the container, or else of the machine, or 0 if neither tells.
func machineBytes() uint64 {
	bytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	return bytes
}

package embedded

import (
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// compressLeafNodesLightly is for the links whose compression the configuration leaves open. Past a round trip
// of 100 ms, NATS would choose its best, with which one core carries only a few megabytes a second.
func compressLeafNodesLightly(leaves *server.LeafNodeOpts) {
	choose := func(compression *server.CompressionOpts) {
		if compression.Mode == "" {
			// None up to the first round trip, and the fast kind beyond.
			compression.Mode = server.CompressionS2Auto
			compression.RTTThresholds = []time.Duration{10 * time.Millisecond, time.Hour}
		}
	}
	choose(&leaves.Compression)
	for _, remote := range leaves.Remotes {
		choose(&remote.Compression)
	}
}

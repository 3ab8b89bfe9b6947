package embedded

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

func TestOnlyLinksWithNoCompressionOfTheirOwnGetTheLightOne(t *testing.T) {
	options := &server.Options{}
	const config = `leafnodes {remotes: [{url: "nats-leaf://a"}, {url: "nats-leaf://b", compression: s2_best}]}`
	if err := options.ProcessConfigString(config); err != nil {
		t.Fatal(err)
	}
	leaves := &options.LeafNode
	compressLeafNodesLightly(leaves)
	for _, got := range []server.CompressionOpts{leaves.Compression, leaves.Remotes[0].Compression} {
		// Each threshold allows one more level, and the second is the fast one.
		if got.Mode != server.CompressionS2Auto || len(got.RTTThresholds) != 2 {
			t.Errorf("a link that says nothing has %+v", got)
		}
	}
	if got := leaves.Remotes[1].Compression.Mode; got != server.CompressionS2Best {
		t.Errorf("a link that asks for the best has %s", got)
	}
}

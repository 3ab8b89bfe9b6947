package benchmarks

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

// freeLinks returns addresses for --cluster, each of which takes a port and the next.
func freeLinks(b *testing.B, count int) (links []string) {
	for len(links) < count {
		first, err := net.Listen("tcp", "127.0.0.1:0")
		must(b, err)
		defer func() { must(b, first.Close()) }()
		if next, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first.Addr().(*net.TCPAddr).Port+1)); err == nil {
			defer func() { must(b, next.Close()) }()
			links = append(links, first.Addr().String())
		}
	}
	return links
}

// The nodes share one machine and one disk. The clients are on one, which may not be the leader.
func BenchmarkThreeNodes(b *testing.B) {
	var nodes []*process.Server
	links := freeLinks(b, 3)
	for i, link := range links {
		name := fmt.Sprint("n", i+1)
		nodes = append(nodes, process.Serve(b, "--node", name, "--cluster", link, "--peers", strings.Join(links, ",")))
	}
	// The earlier ones start their servers anew when the last has come.
	slices.Reverse(nodes)
	s := siteOn(plainCatalog, nodes...)
	s.begin(b, 1000)
	b.Run("turns, 1 handler", func(b *testing.B) { s.measure(b, s.turns(1, bouncer)) })
	b.Run("turns, 256 handlers", func(b *testing.B) { s.measure(b, s.turns(256, bouncer)) })
	b.Run("state writes, 256 callers", func(b *testing.B) { s.measure(b, s.writes()) })
}

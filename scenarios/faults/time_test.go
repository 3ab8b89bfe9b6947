package faults

import (
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

func TestTicksAndLimitsHoldThroughKills(t *testing.T) {
	t.Parallel()
	server := process.Serve(t)
	l := newLoad(t, server)
	l.Ticks()
	l.Payments()
	// That is about what the rate allows in one span, so most kills come just after a burst.
	killOften(t, server, l, killing{mostCommits: 14})
	server.Start()
	l.Audit()
}

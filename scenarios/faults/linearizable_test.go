package faults

import "testing"

func TestSharedStateIsLinearizableAcrossKills(t *testing.T) {
	t.Parallel()
	const clients = 6
	server := serveTrimming(t)
	l := newLoad(t, server)
	l.Keys(clients, *seed)
	killOften(t, server, l, killing{})
	verify(t, server.DataDir())
	server.Start()
	l.Audit()
}

package cluster

import (
	"context"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
)

func TestTheLastNodeStopsWithoutWaitingForAMajority(t *testing.T) {
	// An append is tried for 15 seconds.
	const patience = 12 * time.Second
	t.Parallel()
	long(t)
	s := startCluster(t, nodes.LoopbackHosts(t))
	catalog := messages.Catalog{Services: map[string]messages.Service{"acknowledged": {}, "late": {}}}
	load.Eventually(t, func(ctx context.Context) error {
		_, err := s.Admin.Apply(ctx, messages.Apply{Catalog: catalog})
		return err
	})
	_, err := client.New(s.Connect(), "shop").Do(patient(t), func(ops *client.Ops) {
		ops.Post("acknowledged", client.Text("", "kept"))
	})
	must(t, err)

	last := s.Whole().Leader
	conn := nodes.Dial(t, last.ClientURL())
	for _, other := range s.Others(last) {
		other.Stop()
	}
	// No majority is left to confirm the append of this post.
	must(t, conn.Publish(messages.Subjects(messages.DefaultBroker).Prefix()+"post.late", []byte("1")))
	must(t, conn.FlushWithContext(patient(t)))
	began := time.Now()
	last.Stop()
	if took := time.Since(began); took > patience {
		t.Errorf("the last node took %s to stop", took)
	}

	for _, n := range s.Nodes {
		n.Start()
	}
	s.Whole()
	var status *messages.Status
	load.Eventually(t, func(ctx context.Context) (err error) {
		status, err = s.Admin.Status(ctx, messages.StatusQuery{Service: "acknowledged"})
		return err
	})
	if depth := status.Services[0].Depth; depth != 1 {
		t.Errorf("%d messages are left of the one that was acknowledged", depth)
	}
}

package floods

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// BenchmarkCatchUp has a node with --max-memory 512MiB miss 1.3 GiB of journal, so run it with
// -benchtime 1x. It fails if any node takes 1 GiB.
func BenchmarkCatchUp(b *testing.B) {
	for _, absence := range []struct {
		name          string
		leave, rejoin func(*nodes.Node)
	}{
		{"killed", (*nodes.Node).Kill, (*nodes.Node).Start},
		{"frozen", signalling(b, syscall.SIGSTOP), signalling(b, syscall.SIGCONT)},
	} {
		b.Run(absence.name, func(b *testing.B) {
			for b.Loop() {
				cluster := nodes.Start(b, process.Binary(b), nodes.LoopbackHosts(b), "--max-memory", "512MiB")
				leader := cluster.Whole().Leader
				others := cluster.Others(leader)
				absence.leave(others[0])
				overwriteKey(b, client.New(leader.Connect(nats.Token(nodes.Token)), "a"))
				absence.rejoin(others[0])
				awaitCopy(b, others[0])
				cluster.Whole()
				reportPeak(b, "absent-MiB", others[0].Server)
				reportPeak(b, "standby-MiB", others[1].Server)
				reportPeak(b, "leader-MiB", leader.Server)
			}
		})
	}
}

func signalling(b *testing.B, signal syscall.Signal) func(*nodes.Node) {
	return func(node *nodes.Node) { must(b, syscall.Kill(node.PID(), signal)) }
}

func overwriteKey(b *testing.B, c *client.Client) {
	const writers, each = 8, 125
	value := make([]byte, 1<<20)
	_, _ = rand.Read(value) // It never fails.
	key := client.Key[[]byte]{Name: "k", TTL: time.Hour}
	var writing errgroup.Group
	for range writers {
		writing.Go(func() (err error) {
			for written := 0; written < each && err == nil; written++ {
				err = key.AddOrUpdate(b.Context(), c, value)
			}
			return err
		})
	}
	must(b, writing.Wait())
}

// awaitCopy looks at a node's files, since the leader's word on a node that was frozen may be stale.
func awaitCopy(b *testing.B, node *nodes.Node) {
	load.Eventually(b, func(context.Context) error {
		const pattern = "journal/jetstream/*/streams/PARLEY_JOURNAL_*/msgs/*.blk"
		blocks, err := filepath.Glob(filepath.Join(node.DataDir(), pattern))
		if wanted := 1300 / 8; err == nil && len(blocks) < wanted {
			return fmt.Errorf("the node has %d of %d blocks", len(blocks), wanted)
		}
		return err
	})
}

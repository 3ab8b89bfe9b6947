package floods

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestPostsThatComeWhileNoNodeLeadsAreCounted(t *testing.T) {
	t.Parallel()
	const count = 100
	cluster := nodes.Start(t, process.Binary(t), nodes.LoopbackHosts(t))
	leader := cluster.Whole().Leader
	conn, err := nats.Connect(cluster.Others(leader)[0].ClientURL())
	must(t, err)
	defer conn.Close()
	var standbys []<-chan *nats.Msg
	for _, node := range cluster.Others(leader) {
		standbys = append(standbys, overhear(t, node))
	}
	ask[struct{}](t, conn, subjects.Admin(messages.VerbApply), catalog)
	// The standbys hear these too, and must not count them.
	must(t, flood(conn, "g", count, 16))
	for _, heard := range standbys {
		awaitProgress(t, heard, count)
	}
	ask[messages.Posted](t, conn, subjects.Post("a"), "last")

	leader.Kill()
	must(t, flood(conn, "g", count, 16))
	load.Eventually(t, func(ctx context.Context) error {
		after, err := cluster.Admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err == nil && uint64(after.Messages)+after.Resources.LostPosts != 2*count+1 {
			return fmt.Errorf("%d posts wait, and %d count as lost", after.Messages, after.Resources.LostPosts)
		}
		return err
	})
}

// overhear returns the posts and the leader's progress, in the order in which they reach a node.
func overhear(t *testing.T, node *nodes.Node) <-chan *nats.Msg {
	t.Helper()
	conn := nodes.Dial(t, node.ClientURL())
	heard := make(chan *nats.Msg, 1<<10)
	for _, subject := range []string{subjects.Post("a"), subjects.Prefix() + "progress"} {
		_, err := conn.ChanSubscribe(subject, heard)
		must(t, err)
	}
	must(t, conn.FlushTimeout(patience))
	return heard
}

// awaitProgress waits for so many posts, and then for word that the leader has run them. They take different
// routes, and a standby counts a post that comes after that word as lost, until the leader repeats it.
func awaitProgress(t *testing.T, heard <-chan *nats.Msg, count int) {
	t.Helper()
	type progress struct {
		Heard   int `json:"heard"`
		Waiting int `json:"waiting"`
	}
	for posts, giveUp := 0, time.After(patience); ; {
		select {
		case message := <-heard:
			if message.Subject == subjects.Post("a") {
				posts++
			} else if posts == count && decode[progress](t, message, nil) == (progress{Heard: count}) {
				return
			}
		case <-giveUp:
			t.Fatalf("a standby has heard %d of %d posts, and no progress that includes them all", posts, count)
		}
	}
}

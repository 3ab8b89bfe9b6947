package cluster

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/nodes"
	"github.com/parley/parley/scenarios/internal/process"
)

// backUp works a single broker until it has trimmed its journal, and stops it. The audit of the load
// goes to the site that the pointer leads to by then.
func backUp(t *testing.T, moved **site) (backup string, l *load.Load) {
	single := process.Serve(t, trimming...)
	*moved = siteAt(t, []string{single.URL()})
	admin := (*moved).Admin
	_, err := admin.Apply(patient(t), messages.Apply{Catalog: messages.Catalog{Services: load.Services}})
	must(t, err)
	l = load.New(t, func() *nats.Conn { return (*moved).Connect() }, *pace/10)
	l.Orders(2, 2)
	load.Eventually(t, func(ctx context.Context) error {
		status, err := admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err == nil && status.Resources.OldestPosition <= 1 {
			return errors.New("nothing has been trimmed")
		}
		return err
	})
	l.Finish()
	single.Stop()
	backup = filepath.Join(t.TempDir(), "one.parley")
	parley(t, "backup", backup, "--data", single.DataDir())
	return backup, l
}

func TestOneNodeToThree(t *testing.T) {
	t.Parallel()
	var s *site
	backup, l := backUp(t, &s)
	s = startCluster(t, nodes.LoopbackHosts(t), "--restore", backup)
	l.Audit()

	// The flag may stay, even on a node that starts afresh.
	s.count("key")
	wipe(s, 1)
	if count := s.count("key"); count != 2 {
		t.Errorf("the second increment gives %d", count)
	}
	parley(t, "verify", "--server", s.URLs[0])
}

func TestRestoreToAnOutsideJournal(t *testing.T) {
	t.Parallel()
	long(t)
	var s *site
	backup, l := backUp(t, &s)
	o := startOutside(t, fit)
	refuses(t, `it is of broker "main"`, o.flags("--restore", backup, "--broker", "other")...)
	refuses(t, "the backup cannot be used", o.flags("--restore", write(t, "no backup"))...)
	s = o.site(t, 2, "--restore", backup)
	l.Audit()

	used := startOutside(t, fit)
	used.site(t, 1)
	refuses(t, "there is a journal already", used.flags("--restore", backup)...)
}

// damage flips a byte in one of a stopped node's records. It is the same record on every node, or
// JetStream could piece a whole journal together from their copies.
func damage(t *testing.T, n *nodes.Node) {
	const pattern = "journal/jetstream/*/streams/PARLEY_JOURNAL_main/msgs/*.blk"
	blocks, err := filepath.Glob(filepath.Join(n.DataDir(), pattern))
	if len(blocks) != 1 {
		t.Fatalf("want one block, got %q: %v", blocks, err)
	}
	block, err := os.ReadFile(blocks[0])
	must(t, err)
	// Each record follows its NATS headers.
	const damagedRecord = 20
	records := bytes.Split(block, []byte("\r\n\r\n"))
	if len(records) <= damagedRecord+1 {
		t.Fatalf("the block has only %d records", len(records)-1)
	}
	records[damagedRecord][0] ^= 0xff
	must(t, os.WriteFile(blocks[0], block, 0o600))
}

func TestDamagedReplicaIsPassedOver(t *testing.T) {
	t.Parallel()
	long(t)
	s := startCluster(t, nodes.LoopbackHosts(t))
	l := s.startLoad(3)
	l.Await(200)
	victim := s.Nodes[0]
	victim.Stop()
	damage(t, victim)
	victim.Start()
	// Each restart moves the stream's lead at random.
	for now := s.Whole(); now.StreamLeader != victim; now = s.Whole() {
		now.StreamLeader.Restart()
	}
	// A leader that resigns reads the whole journal anew, and then leads on what it has read.
	resigned := s.Whole().Leader
	for _, to := range []*nodes.Node{s.Others(resigned)[0], resigned} {
		s.PassLead(to.Name)
		s.Whole()
		l.Await(30)
	}
	l.Finish()
	l.Audit()
}

func TestDamageToEveryReplicaHalts(t *testing.T) {
	t.Parallel()
	long(t)
	s := startCluster(t, nodes.LoopbackHosts(t))
	for range 100 {
		s.count("pause")
	}
	for _, n := range s.Nodes {
		n.Stop()
		damage(t, n)
	}
	for _, n := range s.Nodes {
		n.Start()
	}
	for range 5 {
		s.expectNoService(s.Nodes[0])
	}
	// The last one may be left waiting for a majority.
	load.Eventually(t, func(context.Context) error {
		for _, n := range s.Nodes {
			halted := strings.Contains(n.Log(), "the broker halted: ")
			if halted && strings.Contains(n.Log(), "from a backup with `parley serve --restore`") {
				if status := n.Wait(); status != 1 {
					t.Errorf("%s exits with %d", n.Name, status)
				}
				return nil
			}
		}
		return errors.New("no node has halted")
	})
	for _, n := range s.Nodes {
		n.Abandon()
	}
}

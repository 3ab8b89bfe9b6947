package budgets

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

var diskMiB = flag.Int("disk-mib", 96, "the size of the disk that the tests of recovery fill; try 1000")

const orderBytes = 40_000

// diskSite is a broker with the default budgets, alone on a small disk.
type diskSite struct {
	*process.Server
	t     *testing.T
	disk  string
	admin *client.Admin
	a, b  *client.Client
}

func newDiskSite(t *testing.T) *diskSite {
	t.Helper()
	s := &diskSite{t: t, disk: tools.MountDisk(t, t.TempDir(), *diskMiB)}
	s.Server = process.ServeOn(t, filepath.Join(s.disk, "data"))
	s.connect()
	return s
}

func (s *diskSite) connect() {
	s.admin = s.Apply(catalog)
	s.a = client.New(s.Connect(), "a")
	s.b = client.New(s.Connect(), "b")
}

// order does not compress, nor does a row of them.
func order() []byte {
	body := make([]byte, orderBytes)
	_, _ = rand.Read(body) // It never fails.
	return body
}

// await returns the first status that has no complaint.
func (s *diskSite) await(complain func(*messages.Status) error) (status *messages.Status) {
	s.t.Helper()
	load.Eventually(s.t, func(ctx context.Context) (err error) {
		status, err = s.admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err != nil {
			return err
		}
		if err := complain(status); err != nil {
			return fmt.Errorf("%w, with %+v", err, *status.Resources)
		}
		return nil
	})
	return status
}

func isFull(status *messages.Status) error {
	if status.Full != "" || status.Resources.Problem != "" {
		return errors.New(status.Full + status.Resources.Problem)
	}
	return nil
}

// holdsOnlyState tells that trims and compactions have freed about all that they can.
func holdsOnlyState(status *messages.Status) bool {
	const slackBytes = 2 << 20
	used := status.Resources
	state := used.State.Sum()
	return used.History <= max(state/2, used.MinFreeDisk/8)+slackBytes && used.StateStore <= state*3/2+slackBytes
}

// fillUp posts to service a until the broker is full for good, and returns the status then.
func (s *diskSite) fillUp() *messages.Status {
	s.t.Helper()
	for {
		_, err := s.a.Do(s.t.Context(), func(ops *client.Ops) {
			for range max(1, *diskMiB/24) {
				ops.Post("a", client.Bytes("", order()))
			}
		})
		if !errors.Is(err, messages.Full) {
			must(s.t, err)
			continue
		}
		status := s.await(func(status *messages.Status) error {
			if status.Full != "" && !holdsOnlyState(status) {
				return errors.New("the broker is full of history")
			}
			return nil
		})
		if status.Full != "" {
			return status
		}
	}
}

func TestABacklogThatFillsTheDiskIsDrainedAndTheBrokerRecovers(t *testing.T) {
	t.Parallel()
	s := newDiskSite(t)
	for round := range 2 {
		full := s.fillUp()
		t.Logf("full at %d messages, and %d bytes of state", full.Messages, full.Resources.State.Sum())
		if got, least := full.Messages*orderBytes, *diskMiB<<20/9; got < least {
			t.Errorf("in round %d the broker is full at %d bytes of messages; want %d at least", round, got, least)
		}
		if round == 1 {
			// The worst of starts fits too.
			s.Kill()
			must(t, os.RemoveAll(filepath.Join(s.DataDir(), "state")))
			s.Start()
			s.connect()
		}
		if drained := drain(t, s.a); drained != full.Messages {
			t.Errorf("drained %d of %d", drained, full.Messages)
		}
		s.await(isFull)
	}
}

// leaveFree takes the rest of the disk, between a stop and a start.
func (s *diskSite) leaveFree(bytes uint64) {
	s.t.Helper()
	s.Stop()
	var disk syscall.Statfs_t
	must(s.t, syscall.Statfs(s.disk, &disk))
	ballast, err := os.Create(filepath.Join(s.disk, "ballast"))
	must(s.t, err)
	must(s.t, syscall.Fallocate(int(ballast.Fd()), 0, 0, int64(disk.Bavail)*disk.Bsize-int64(bytes)))
	must(s.t, ballast.Close())
	s.Start()
	s.connect()
}

func TestAPipelineGetsThroughFromPastTheMargin(t *testing.T) {
	t.Parallel()
	s := newDiskSite(t)
	full := s.fillUp()
	// This is less than a snapshot needs, and past the margin whatever the state.
	s.leaveFree(full.Resources.MinFreeDisk / 2)
	taken, err := s.a.Receive(t.Context(), messages.Receive{})
	must(t, err)
	_, err = s.a.Consume(t.Context(), taken[0], func(ops *client.Ops) {
		ops.Post("b", client.Bytes("", append(order(), order()...)))
	})
	refused(t, "a turn that adds more than it consumes", err, messages.Full)
	must(t, s.a.Rollback(t.Context(), messages.Rollback{Tx: taken[0].Tx, Release: true}))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	passed, err := worker.Drain(ctx, s.a, worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		tx.Post("b", client.Text("", "packed"))
		return nil
	}))
	must(t, err)
	if finished := drain(t, s.b); passed != full.Messages || finished != full.Messages {
		t.Errorf("of %d messages, %d passed the first stage and %d the second", full.Messages, passed, finished)
	}
	s.await(isFull)
}

// wantOthersServed has service b take new work, and finish it.
func (s *diskSite) wantOthersServed() {
	s.t.Helper()
	status := s.await(func(status *messages.Status) error {
		if !holdsOnlyState(status) && status.Full != "" {
			return errors.New("the broker is full of history")
		}
		return nil
	})
	posts := int(status.Resources.State.Sum() / 20 / orderBytes)
	for i := range posts {
		_, err := s.b.Do(s.t.Context(), func(ops *client.Ops) { ops.Post("b", client.Bytes("", order())) })
		if err != nil {
			s.t.Fatalf("post %d of %d, with %+v: %v", i+1, posts, *status.Resources, err)
		}
	}
	if drained := drain(s.t, s.b); drained != posts || posts == 0 {
		s.t.Errorf("drained %d of %d", drained, posts)
	}
}

func TestASourcesBacklogLeavesRoomForOtherServices(t *testing.T) {
	t.Parallel()
	s := newDiskSite(t)
	streams, err := jetstream.New(s.Connect())
	must(t, err)
	// In memory, it takes none of the disk.
	stream := jetstream.StreamConfig{Name: "WEB", Subjects: []string{"web"}, Storage: jetstream.MemoryStorage}
	must(t, failure(streams.CreateStream(t.Context(), stream)))
	count := *diskMiB << 20 / 4 / orderBytes
	for range count {
		must(t, failure(streams.Publish(t.Context(), "web", order())))
	}
	s.Apply(`{"sources":{"web":{"stream":"WEB","to":"a"}}}`)
	s.await(func(status *messages.Status) error {
		if status.Sources[0].Problem == "" || !holdsOnlyState(status) {
			return errors.New("the source can still go on")
		}
		return nil
	})
	s.wantOthersServed()

	drained := 0
	s.await(func(*messages.Status) error {
		drained += drain(t, s.a)
		if drained != count {
			return fmt.Errorf("drained %d of %d", drained, count)
		}
		return nil
	})
}

func TestABurstOfDeadLettersLeavesRoomForOtherServices(t *testing.T) {
	t.Parallel()
	s := newDiskSite(t)
	conn := s.Connect()
	subject := messages.Subjects(messages.DefaultBroker).Post("misspelt")
	count := *diskMiB << 20 / 3 / orderBytes
	for range count {
		must(t, conn.Publish(subject, order()))
	}
	s.await(func(status *messages.Status) error {
		if lost := int(status.Resources.LostPosts); status.DeadLetters == 0 || status.DeadLetters+lost != count {
			return fmt.Errorf("of %d posts, %d are dead letters and %d are lost", count, status.DeadLetters, lost)
		}
		return nil
	})
	s.wantOthersServed()
}

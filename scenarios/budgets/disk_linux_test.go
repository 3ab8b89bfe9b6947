package budgets

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

var fillDisk = flag.Bool("fill-disk", false, "also run the test that waits for the broker to give up on a full disk")

// smallDisk returns a data directory on a disk of 64 MiB, and a file that takes most of that.
func smallDisk(t *testing.T) (dataDir, ballast string) {
	t.Helper()
	disk := tools.MountDisk(t, t.TempDir(), 64)
	ballast = filepath.Join(disk, "ballast")
	must(t, os.WriteFile(ballast, make([]byte, 56<<20), 0o600))
	return filepath.Join(disk, "data"), ballast
}

func TestALowDiskRefusesNewWorkUntilHistoryIsTrimmed(t *testing.T) {
	t.Parallel()
	dir, ballast := smallDisk(t)
	s := process.ServeOn(t, dir, "--min-free-disk", "48MiB")
	s.Apply(catalog)
	a := client.New(s.Connect(), "a")
	if taken := fill(t, a, "a"); taken != 0 {
		t.Errorf("%d posts were taken on a low disk", taken)
	}
	must(t, os.Remove(ballast))
	await(t, s, "parley_full", 0)

	// More than the room above the floor passes through, so history has to give way.
	for range 12 {
		await(t, s, "parley_full", 0)
		_, err := a.Do(t.Context(), func(ops *client.Ops) {
			for body := range slices.Chunk(noise(2<<20), 64<<10) {
				ops.Post("a", client.Bytes("", body))
			}
		})
		if want := 32; err == nil && drain(t, a) != want {
			t.Fatal("posts were lost")
		} else if err != nil {
			refused(t, "a post", err, messages.Full)
		}
	}
	await(t, s, "parley_full", 0)
	// The posts may have ended before the broker's next look at its disk.
	load.Eventually(t, func(context.Context) error {
		if oldest := s.Metrics()["parley_oldest_position"]; oldest <= 1 {
			return fmt.Errorf("history starts at %v", oldest)
		}
		return nil
	})
}

func TestADiskThatFillsUpLosesNothingAcknowledged(t *testing.T) {
	if !*fillDisk {
		t.Skip("needs -fill-disk")
	}
	t.Parallel()
	dir, ballast := smallDisk(t)
	s := process.ServeOn(t, dir, "--min-free-disk", "1B")
	s.Apply(catalog)
	const posted = 200
	a := client.New(s.Connect(), "a")
	for range posted {
		must(t, failure(a.Do(t.Context(), func(ops *client.Ops) { ops.Post("a", client.Bytes("", noise(1<<10))) })))
	}
	// The broker would not fill the disk itself, and now takes no posts. Turns still need their records.
	_ = os.WriteFile(ballast, make([]byte, 64<<20), 0o600) // It fails when the disk is full.
	acknowledged := 0
	for ; acknowledged < posted; acknowledged++ {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		taken, err := a.Receive(ctx, messages.Receive{})
		if err == nil {
			_, err = a.Consume(ctx, taken[0], nil)
		}
		cancel()
		if err != nil {
			t.Logf("after %d turns: %v", acknowledged, err)
			break
		}
	}
	a.Close()
	status := s.Wait()
	lines := strings.Split(strings.TrimSpace(s.Log()), "\n")
	if last := lines[len(lines)-1]; status != 1 || !strings.Contains(last, "disk is full") {
		t.Errorf("serve ended with %d and %q", status, last)
	}
	must(t, os.Remove(ballast))
	s.Start()
	// The turn that got no answer may have been stored.
	consumed := posted - drain(t, client.New(s.Connect(), "a"))
	if consumed < acknowledged || consumed > acknowledged+1 {
		t.Errorf("%d turns were acknowledged, and %d messages are gone", acknowledged, consumed)
	}
}

// noise takes as much room on disk as in memory, since it does not compress.
func noise(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes) // It never fails.
	return bytes
}

package faults

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/rig"
)

var (
	kills = flag.Int("kills", 5, "how often to kill the broker under load")
	seed  = flag.Uint64("seed", 1, "seed for the number of commits between kills")
)

const (
	customers               = 16
	workers                 = 8
	mostCommitsBetweenKills = 400
)

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	server := serve(t, messages.Catalog{Services: load.Services})
	l := newLoad(t, server)
	l.Orders(customers, workers)
	killOften(t, server, l, killing{})
	server.Start()
	l.Audit()
}

func newLoad(t *testing.T, server *process.Server) *load.Load {
	return load.New(t, func() *nats.Conn { return connect(t, server) }, 0)
}

// killing says how to kill. Every field is optional.
type killing struct {
	// mostCommits bounds those between two kills.
	mostCommits int
	// aim returns at the moment for a kill, given how many there have been.
	aim func(done int)
	// whileDown can ask for more kills than the flag does, up to five times as many.
	whileDown func() (wantsMore bool)
}

// killOften kills the server each time that the load has made some more progress, and again when
// that has finished, since what is audited must come from the disk. Each start has the next size of cache.
func killOften(t *testing.T, server *process.Server, l *load.Load, how killing) {
	t.Helper()
	t.Logf("seed %d, %d kills", *seed, *kills)
	random := rand.New(rand.NewPCG(*seed, 1))
	flags := server.Flags()
	wantsMore := false
	for done := 0; done < *kills || wantsMore && done < 5*(*kills); done++ {
		l.Await(1 + random.IntN(cmp.Or(how.mostCommits, mostCommitsBetweenKills)))
		if how.aim != nil {
			how.aim(done)
		}
		server.Kill()
		wantsMore = how.whileDown != nil && how.whileDown()
		cache := rig.Caches[done%len(rig.Caches)]
		server.SetFlags(slices.Concat(flags, []string{"--row-cache", strconv.Itoa(cache.Bytes)})...)
		server.Start()
	}
	l.Finish()
	server.Kill()
}

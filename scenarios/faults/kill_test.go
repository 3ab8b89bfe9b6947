package faults

import (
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
	killOften(t, server, l, func() bool { return false })
	server.Start()
	l.Audit()
}

func newLoad(t *testing.T, server *process.Server) *load.Load {
	return load.New(t, func() *nats.Conn { return connect(t, server) }, 0)
}

// killOften kills the server each time that the load has made some more progress, and again when
// that has finished, since what is audited must come from the disk. For as long as whileDown
// wants more, it goes on past the kills asked for, to five times as many. Each start has
// the next size of cache.
func killOften(t *testing.T, server *process.Server, l *load.Load, whileDown func() (wantsMore bool)) {
	t.Helper()
	t.Logf("seed %d, %d kills", *seed, *kills)
	random := rand.New(rand.NewPCG(*seed, 1))
	flags := server.Flags()
	wantsMore := false
	for done := 0; done < *kills || wantsMore && done < 5*(*kills); done++ {
		l.Await(1 + random.IntN(mostCommitsBetweenKills))
		server.Kill()
		wantsMore = whileDown()
		cache := rig.Caches[done%len(rig.Caches)]
		server.SetFlags(slices.Concat(flags, []string{"--row-cache", strconv.Itoa(cache.Bytes)})...)
		server.Start()
	}
	l.Finish()
	server.Kill()
}

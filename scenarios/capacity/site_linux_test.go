package capacity

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	backlogService = "backlog"
	busyService    = "busy"
	historyBytes   = 512 * mebibyte
	// patience is how long the broker may go without progress.
	patience = 5 * time.Minute
)

var maxMemory = flag.String("max-memory", "512MiB", "the broker's --max-memory")

// site is a broker under measurement.
type site struct {
	*process.Server
	b      *testing.B
	binary string
	// The busy service has a connection of its own, so that it waits for the broker alone.
	conns         []*nats.Conn
	backlog, busy *client.Client
	admin         *client.Admin
	// logBytesAtStart is where the log of the running process begins.
	logBytesAtStart int
	totals
}

func newSite(b *testing.B) *site {
	if *items < smallItems || *items%smallItems != 0 {
		b.Fatalf("-items must be a multiple of %d", smallItems)
	}
	// The load has a tiny heap, and would otherwise spend the broker's processor on collecting it.
	debug.SetGCPercent(1200)
	s := &site{b: b, binary: buildParley(b)}
	// Only the debug log tells how long JetStream takes to start.
	flags := []string{"--max-memory", *maxMemory, "--history-size", fmt.Sprint(historyBytes), "--log-level", "debug"}
	s.Server = process.ServeWith(b, process.Config{Binary: s.binary, Flags: flags})
	s.Apply(`{"services":{"backlog":{},"busy":{}},"state":{"min_ttl":"1s"}}`)
	s.connect()
	return s
}

func (s *site) must(err error) {
	s.b.Helper()
	if err != nil {
		s.b.Fatal(err)
	}
}

func (s *site) connect() {
	s.conns = []*nats.Conn{s.Connect(), s.Connect()}
	s.backlog = client.New(s.conns[0], backlogService)
	s.busy = client.New(s.conns[1], busyService)
	s.admin = client.NewAdmin(s.conns[0])
}

// down ends the broker, and returns how long that took.
func (s *site) down(end func()) time.Duration {
	for _, conn := range s.conns {
		conn.Close()
	}
	began := time.Now()
	end()
	took := time.Since(began)
	s.logBytesAtStart = len(s.Log())
	return took
}

func (s *site) status() *messages.Status {
	s.b.Helper()
	status, err := s.admin.Status(s.b.Context(), messages.StatusQuery{Resources: true})
	s.must(err)
	return status
}

// await waits for the clean-up that follows a large change, and fails if the totals stand still.
func (s *site) await(what string, done func(*messages.Status) bool) {
	s.b.Helper()
	const stillFor = 30 * time.Second
	var last messages.Totals
	changed := time.Now()
	for ticks := time.Tick(20 * time.Millisecond); ; <-ticks {
		status := s.status()
		if done(status) {
			return
		}
		now := messages.Totals{Messages: service(status).Depth, DeadLetters: status.DeadLetters, Keys: status.Keys}
		if now != last {
			last = now
			changed = time.Now()
		} else if time.Since(changed) > stillFor {
			s.b.Fatalf("the broker never shows that %s: %+v", what, status.Totals)
		}
	}
}

// service returns the status of the backlog's service, which is empty if there is none.
func service(status *messages.Status) messages.ServiceStatus {
	for _, service := range status.Services {
		if service.Name == backlogService {
			return service
		}
	}
	return messages.ServiceStatus{}
}

// name is the benchmark's own part of its name.
func (s *site) name() string {
	_, name, _ := strings.Cut(s.b.Name(), "/")
	return name
}

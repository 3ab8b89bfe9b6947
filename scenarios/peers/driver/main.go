// Driver runs the workloads of `parley bench` on a peer that is already serving, and prints the
// rate as `parley bench --json` does. It is a process of its own, so that no run inherits another's
// heap or connections, and it exits at the first error.
//
// turns: -n dialogs each bounce one 256-byte message between two groups. A turn takes the
// message under the group's lock, adds one to the group's state in this process, and sends on.
//
// state: -c callers overwrite random keys (of 100,000) with a 256-byte value and a TTL.
//
// workflows: -c callers each start a run under a new name, with a 256-byte input, and wait for its result.
// A run has three steps, each of which adds one to a number.
//
// Each body and value is random, and the driver runs under Go's default collector.
//
// backlog, for PostgreSQL alone: -n posts are stored and then consumed. It prints a table instead.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	warmUp = 1500 * time.Millisecond
	// workflowSteps is the default of `parley bench workflows`.
	workflowSteps = 3
)

var (
	dialogs = flag.Int("n", 1000, "dialogs")
	callers = flag.Int("c", 64, "concurrent workers or callers")
	batch   = flag.Int("b", 1, "groups per round trip")
	seconds = flag.Float64("t", 5, "measured seconds")
	address = flag.String("address", "", "the peer's `HOST:PORT`")
	admin   = flag.String("admin", "", "`HOST:PORT` of Restate's admin API")
	listen  = flag.String("listen", "", "`HOST:PORT` on which to serve Restate's handler")
	done    atomic.Int64
	ctx     = context.Background()
)

// workloads return once they are under way.
var workloads = map[string]func(){
	"postgres turns": postgresTurns, "postgres state": postgresState,
	"redis turns": redisTurns, "redis state": redisState,
	"jetstream turns": jetstreamTurns, "jetstream state": jetstreamState,
	"restate turns": restateTurns, "restate workflows": restateWorkflows,
}

func must[T any](v T, err error) T { check(err); return v }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// each runs step for ever on every caller; step returns how much it finished.
func each(step func(caller int) int) {
	for i := range *callers {
		go func() {
			for {
				done.Add(int64(step(i)))
			}
		}()
	}
}

// eachWrites has every caller overwrite random keys for ever, each time with a new value.
func eachWrites(write func(key string, value []byte)) {
	const keys = 100_000
	values := newBodies(*callers)
	each(func(caller int) int {
		write(strconv.Itoa(rand.N(keys)), refill(values[caller]))
		return 1
	})
}

func main() {
	flag.Parse()
	name := strings.Join(flag.Args(), " ")
	if name == "postgres backlog" {
		postgresBacklog()
		return
	}
	start, known := workloads[name]
	if !known {
		log.Fatalf("%q is not a peer and one of its workloads", flag.Args())
	}
	start()
	time.Sleep(warmUp)
	from, began := done.Load(), time.Now()
	time.Sleep(time.Duration(*seconds * float64(time.Second)))
	fmt.Printf("{\"per_second\":%.0f}\n", float64(done.Load()-from)/time.Since(began).Seconds())
}

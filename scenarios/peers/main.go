// Peers measures Parley beside PostgreSQL, Redis, JetStream and Restate, each on loopback with fsync
// on, and prints the figures and their ratios as Markdown. From the top of the repository:
//
//	go -C scenarios/peers run .
//
// It needs Linux, micromamba and npm, and takes about eight minutes. The peers are installed once,
// under $PEERS or else in a cache folder. Data goes under $TMPDIR, which thereby picks the disk.
//
// Every system gets random bodies, which do not compress, and a client under Go's default collector.
// With -also, a measurement of your own runs in each round too, and so meets the same drift of the machine.
//
// With -backlog it measures PostgreSQL alone, on the posts of scenarios/capacity.
//
// It is a module of its own to keep the peers' drivers out of Parley's go.mod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 3, "how many times each figure is measured")
	seconds := flag.Float64("seconds", 4, "length of a measurement, after its warm-up")
	names := flag.String("peers", "redis,postgres,jetstream,restate", "the peers to measure, with commas between")
	posts := flag.Int("backlog", 0, "fill PostgreSQL with this many posts instead, and drain it for -seconds at most")
	var extras []*extra
	flag.Func("also", "a shell `command` to run after Parley in each round; may be repeated", func(line string) error {
		extras = append(extras, &extra{line: line})
		return nil
	})
	flag.Parse()
	systems, err := pick(*names)
	if *rounds < 1 || *seconds <= 0 || flag.NArg() > 0 {
		err = errors.New("-rounds and -seconds must be above 0, and there are no arguments")
	}
	if *posts != 0 && *posts < 10_000 {
		err = errors.New("-backlog must be 10000 or more")
	}
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	err = inLab(func(ctx context.Context, l *lab) error {
		if *posts > 0 {
			return l.backlog(ctx, *posts, *seconds)
		}
		return l.compare(ctx, systems, extras, *rounds, *seconds)
	})
	if err != nil {
		log.Fatal(err)
	}
}

// pick returns Parley and the peers with these names.
func pick(names string) ([]*system, error) {
	picked := []*system{parley}
	for name := range strings.SplitSeq(names, ",") {
		at := slices.IndexFunc(peers, func(peer *system) bool { return peer.name == name })
		if at < 0 {
			return nil, fmt.Errorf("-peers: %q is not redis, postgres, jetstream or restate", name)
		}
		if !slices.Contains(picked, peers[at]) {
			picked = append(picked, peers[at])
		}
	}
	return picked, nil
}

// inLab runs a measurement that a signal may end, and removes what it stored.
func inLab(measure func(context.Context, *lab) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(ctx)
	if err != nil {
		return err
	}
	return errors.Join(measure(ctx, l), os.RemoveAll(l.scratch))
}

func (l *lab) compare(ctx context.Context, systems []*system, extras []*extra, rounds int, seconds float64) error {
	var versions []string
	for _, s := range systems {
		log.Printf("preparing %s", s.title)
		version, err := s.install(ctx, l)
		if err != nil {
			return fmt.Errorf("install %s: %w", s.title, err)
		}
		versions = append(versions, s.title+" "+version)
	}
	hardware, err := l.hardware(ctx)
	if err != nil {
		return err
	}

	measured := figures{}
	order := slices.Clone(systems)
	for round := range rounds {
		log.Printf("round %d of %d", round+1, rounds)
		for _, s := range order {
			if err := l.measure(ctx, s, seconds, measured); err != nil {
				return fmt.Errorf("measure %s: %w", s.title, err)
			}
			if s != parley {
				continue
			}
			if err := runExtras(ctx, extras); err != nil {
				return err
			}
		}
		// None is always first, or always after the same one.
		slices.Reverse(order)
	}
	fmt.Printf("%s\n%s\nMedians of %d rounds of %g s, on loopback with fsync on.\nHardware: %s.\nVersions: %s.\n",
		measured.table(systems), measured.ratios(), rounds, seconds, hardware, strings.Join(versions, ", "))
	for _, e := range extras {
		fmt.Print(e.report())
	}
	return nil
}

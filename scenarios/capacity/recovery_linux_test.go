package capacity

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// storeFolder is the part of the data directory that the journal can rebuild.
const storeFolder = "state"

func (l *backlog) restart() {
	for _, end := range []phase{
		{"killed", func(l *backlog) { l.Kill() }},
		{"stopped", func(l *backlog) { l.Stop() }},
	} {
		ending := l.down(func() { end.run(l) })
		l.measure(end.name, func() string {
			took, started := l.timeStart(patience)
			if !started {
				l.b.Fatalf("the broker has not started within %s", patience)
			}
			jetStream := l.jetStreamStart()
			return fmt.Sprintf("down in %.2f s, first commit after %.2f s and JetStream's %.2f s",
				ending.Seconds(), (took - jetStream).Seconds(), jetStream.Seconds())
		})
		l.checkHeld()
	}
}

// rebuild starts without the store. If that is cut short, the store is put back for the next phase.
func (l *backlog) rebuild() {
	l.down(l.Stop)
	store := filepath.Join(l.DataDir(), storeFolder)
	aside := filepath.Join(l.b.TempDir(), storeFolder)
	l.must(os.Rename(store, aside))
	var started bool
	l.measure("rebuild", func() string {
		var took time.Duration
		took, started = l.timeStart(*limit)
		if started {
			return fmt.Sprintf("%.0f/s, whole", rate(*items, took))
		}
		share := float64(folderBytes(store)) / float64(folderBytes(aside))
		return fmt.Sprintf("about %.0f/s, cut short at %.0f%% of the store's size", share*rate(*items, took), 100*share)
	})
	if !started {
		l.down(l.Kill)
		l.must(os.RemoveAll(store))
		l.must(os.Rename(aside, store))
		l.Start()
		l.connect()
	}
	l.must(os.RemoveAll(aside))
	l.checkHeld()
}

// timeStart returns the time from the start of the process to the answer to its first commit.
func (s *site) timeStart(limit time.Duration) (took time.Duration, started bool) {
	began := time.Now()
	if !s.StartWithin(limit) {
		return time.Since(began), false
	}
	s.connect()
	_, err := s.busy.Do(s.b.Context(), func(ops *client.Ops) { ops.SetState(began, client.Group("start")) })
	s.must(err)
	return time.Since(began), true
}

var jetStreamStarted = regexp.MustCompile(`Took (\S+) to start JetStream`)

// jetStreamStart returns what the latest start spent in JetStream, for the journal and for clients.
func (s *site) jetStreamStart() (total time.Duration) {
	for _, match := range jetStreamStarted.FindAllStringSubmatch(s.Log()[s.logBytesAtStart:], -1) {
		took, err := time.ParseDuration(match[1])
		s.must(err)
		total += took
	}
	if total == 0 {
		s.b.Fatal("the log does not tell how long JetStream took to start")
	}
	return total
}

// snapshot has the broker take snapshots now, which a backlog that only grows does not bring on.
func (l *backlog) snapshot() {
	l.serving("snapshot", func() string {
		before := l.status().Position
		took := l.command("trim")
		if at := l.status().Resources.SnapshotPosition; at < before {
			l.b.Fatalf("the latest snapshot is at position %d, before %d", at, before)
		}
		return fmt.Sprintf("trim %.1f s", took.Seconds())
	})
	// The answer came from the journal before, and comes from a snapshot now.
	l.history()
}

// history asks about one group or key, at the latest position.
func (l *backlog) history() {
	if l.shape.questions == nil {
		return
	}
	l.serving("history", func() string {
		var figures []string
		for _, question := range l.shape.questions(l) {
			at := []string{"--at", strconv.FormatUint(l.status().Position, 10)}
			took := l.command(slices.Concat(question, at)...)
			figures = append(figures, fmt.Sprintf("%s %.2f s", question[0], took.Seconds()))
		}
		return strings.Join(figures, ", ")
	})
}

func showGroup(*backlog) [][]string { return [][]string{{"show", backlogService, groupName(0)}} }

func showAndTrace(l *backlog) [][]string {
	query := messages.PeekQuery{Service: backlogService, Group: groupName(0), Page: messages.Page{Limit: 1}}
	peeked, err := l.admin.Peek(l.b.Context(), query)
	l.must(err)
	return append(showGroup(l), []string{"trace", peeked.Groups[0].Messages[0].Dialog})
}

func showKey(*backlog) [][]string {
	return [][]string{{"state", "get", keyName(0), "--as", backlogService}}
}

// command runs the command line against the broker, and returns how long that took.
func (s *site) command(words ...string) time.Duration {
	s.b.Helper()
	began := time.Now()
	output, err := exec.CommandContext(s.b.Context(), s.binary, append(words, "--server", s.URL())...).CombinedOutput()
	if err != nil {
		s.b.Fatalf("parley %s: %v\n%s", strings.Join(words, " "), err, output)
	}
	return time.Since(began)
}

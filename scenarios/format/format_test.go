package format

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

var regenerate = flag.Bool("regenerate", false, "make the stored data of the latest format again")

const dataFile, backupFile, stateFile = "data.tar", "backup.parley", "state.txt"

// restoredFile is the state after a restore, which fails the dialogs with other brokers. Formats 1 to 4 have none.
const restoredFile = "restored.txt"

func formatOf(folder string) int { return must(strconv.Atoi(filepath.Base(folder))) }

// origin is where the clock stands. A restore notes the real time, which must not be later.
var origin = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type site struct {
	*actors.Broker
	conn *nats.Conn
}

func start(t *testing.T, dir string, clock actors.Clock) site {
	t.Helper()
	config := actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Clock: clock, Logger: slog.New(slog.DiscardHandler)}
	broker := must(actors.Start(t.Context(), config))
	t.Cleanup(func() { check(broker.Stop()) })
	return site{broker, must(broker.Connect())}
}

// ask returns the answer to a request, which must not be refused.
func (s site) ask(subject, payload string) []byte {
	answer := must(s.conn.RequestMsg(&nats.Msg{
		Subject: messages.Subjects(messages.DefaultBroker).Prefix() + subject, Data: []byte(payload),
		Header: nats.Header{messages.HeaderClient: {"format"}},
	}, time.Minute))
	if answer.Header.Get(messages.HeaderErrorCode) != "" {
		panic(fmt.Sprintf("%s %s: %s", subject, payload, answer.Data))
	}
	return answer.Data
}

// questions show all of the state.
var questions = [][2]string{
	{"catalog", `{}`}, {"dialogs", `{}`}, {"dead.list", `{}`}, {"status", `{}`},
	{"groups", `{"service":"shop"}`}, {"groups", `{"service":"orders"}`},
	{"peek", `{"service":"shop"}`}, {"peek", `{"service":"orders"}`}, {"peek", `{"service":"audit"}`},
	{"state.list", `{"name":"shop"}`}, {"state.list", `{"global":true}`},
}

// questionsSince4 are of what earlier formats cannot hold.
var questionsSince4 = [][2]string{
	{"admin.schedules", `{}`}, {"admin.groups", `{"service":"plans"}`}, {"admin.peek", `{"service":"plans"}`},
	{"read.groups.plans", `{}`}, {"read.groups.plans", `{"where":{"plan":"gold"}}`},
	{"admin.remove", `{"service":"plans","idle_for":"1h","dry_run":true}`},
}

var questionsSince5 = [][2]string{
	{"read.records.runs", `{"group":"run"}`}, {"read.records.runs", `{"group":"long"}`},
	{"admin.peek", `{"service":"runs"}`}, {"admin.peek", `{"service":"till"}`},
}

// state asks a broker on the directory, and gives each answer as a line.
func state(t *testing.T, folder, dir string) (answers []byte) {
	t.Helper()
	s := start(t, dir, actors.NewManualClock(origin.Add(storyLength)))
	check(s.Settle(t.Context()))
	check(s.Verify(t.Context()))
	for _, question := range questions {
		answers = append(append(answers, s.ask("admin."+question[0], question[1])...), '\n')
	}
	var later [][2]string
	if formatOf(folder) >= 4 {
		later = append(later, questionsSince4...)
	}
	if formatOf(folder) >= 5 {
		later = append(later, questionsSince5...)
	}
	for _, question := range later {
		answers = append(append(answers, s.ask(question[0], question[1])...), '\n')
	}
	check(s.Stop())
	return answers
}

// countFromRestore rewrites the ids that a restore has given out as their distance from its epoch, since each
// restore starts from a number of its own.
func countFromRestore(answers []byte) []byte {
	const mostIDs = 100
	epoch := must(strconv.Atoi(string(regexp.MustCompile(`"epoch":(\d+)`).FindSubmatch(answers)[1])))
	ids := regexp.MustCompile(`\b(?:[0-9a-f]{16}-)?(\d{16})\b`)
	return ids.ReplaceAllFunc(answers, func(id []byte) []byte {
		number := must(strconv.Atoi(string(ids.FindSubmatch(id)[1])))
		if number < epoch || number > epoch+mostIDs {
			return id
		}
		return []byte(strconv.Itoa(number - epoch))
	})
}

// wantState lets answers have fields that are newer than the stored data.
func wantState(t *testing.T, folder, file, dir string) {
	t.Helper()
	decode := func(answers []byte) (values []map[string]any) {
		if file == restoredFile {
			answers = countFromRestore(answers)
		}
		for line := range bytes.Lines(answers) {
			var value map[string]any
			decoder := json.NewDecoder(bytes.NewReader(line))
			decoder.UseNumber()
			check(decoder.Decode(&value))
			values = append(values, value)
		}
		return values
	}
	ignored := cmp.FilterPath(func(path cmp.Path) bool {
		step, isField := path.Last().(cmp.MapIndex)
		if !isField {
			return false
		}
		// A restore moves the epoch and the position, and a source's problem is not stored.
		want, _ := step.Values()
		return !want.IsValid() || slices.Contains([]string{"epoch", "position", "problem"}, step.Key().String())
	}, cmp.Ignore())
	stored := decode(must(os.ReadFile(filepath.Clean(filepath.Join(folder, file)))))
	if diff := cmp.Diff(stored, decode(state(t, folder, dir)), ignored); diff != "" {
		t.Errorf("%s (-stored +opened):\n%s", folder, diff)
	}
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	root := must(os.OpenRoot(dir))
	defer func() { check(root.Close()) }()
	for files := tar.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Clean(archive))))); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(err)
		check(root.MkdirAll(filepath.Dir(header.Name), 0o700))
		check(root.WriteFile(header.Name, must(io.ReadAll(files)), 0o600))
	}
}

func TestStoredFormatsStillOpen(t *testing.T) {
	if *regenerate {
		generate(t, filepath.Join("testdata", "5"))
	}
	facts := (&events.Event{}).ProtoReflect().Descriptor().Oneofs().ByName("fact")
	unseen := map[string]bool{}
	for i := range facts.Fields().Len() {
		unseen["Event."+string(facts.Fields().Get(i).Name())] = true
	}
	for _, archive := range must(filepath.Glob(filepath.Join("testdata", "*", dataFile))) {
		folder, dir := filepath.Dir(archive), unpack(t, archive)
		restored := t.TempDir()
		for _, path := range []string{dir, filepath.Join(folder, backupFile)} {
			s := must(store.Open(t.Context(), path))
			if found := must(s.Verify(t.Context())); len(found.Problems) > 0 || found.Snapshots == 0 {
				t.Errorf("%s: found %+v", path, found)
			}
			if path != dir {
				must(s.Restore(t.Context(), restored))
			}
			check(s.Close())
			journal, snapshot := contentsOf(t, path)
			maps.DeleteFunc(unseen, func(name string, _ bool) bool { return journal[name] || snapshot[name] })
		}
		wantState(t, folder, stateFile, dir)
		if formatOf(folder) >= 5 {
			wantState(t, folder, restoredFile, restored)
		} else {
			wantState(t, folder, stateFile, restored)
		}
	}
	if len(unseen) > 0 {
		t.Errorf("no stored data has the events %v; add them to the story, as doc.go tells",
			slices.Sorted(maps.Keys(unseen)))
	}
}

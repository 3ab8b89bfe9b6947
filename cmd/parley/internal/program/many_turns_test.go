package program_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/program"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// functions take a delivery apart, and answer it with its group as the state.
const functions = `
	turn() { t=${1#'{"turn":'}; t=${t%%,*}; g=${1#*'"group":"'}; g=${g%%'"'*}; }
	answer() { turn "$1"; echo '{"turn":'$t',"ops":[{"op":"set_state","value":'$g'}]}'; }
`

// posted returns a broker where one failure parks a group, with a message in each of the groups from 1 on.
func posted(t *testing.T, groups int) *parleytest.Broker {
	t.Helper()
	broker := parleytest.Start(t, messages.Catalog{Services: map[string]messages.Service{"s": {MaxAttempts: new(1)}}})
	broker.Do("s", func(ops *client.Ops) {
		for group := 1; group <= groups; group++ {
			ops.Post("s", client.Content{}, client.ToGroup(strconv.Itoa(group)))
		}
	})
	return broker
}

func following(handler *program.Program) []worker.Option {
	return []worker.Option{
		worker.MaxReaders(program.MaxTurns), worker.WithReaderLimit(handler.ReaderLimit()),
		worker.WithLogger(slog.New(slog.DiscardHandler)),
	}
}

// wantAnswered checks the states of all groups but one, and returns the failures.
func wantAnswered(t *testing.T, broker *parleytest.Broker, handler *program.Program, groups, but int) string {
	t.Helper()
	broker.Drain(parleytest.Workers{"s": handler}, following(handler)...)
	for group := 1; group <= groups; group++ {
		if state := parleytest.State[int](broker, "s", strconv.Itoa(group)); state != group && group != but {
			t.Errorf("group %d has the state %d", group, state)
		}
	}
	var failures []string
	for _, failure := range broker.Failures() {
		failures = append(failures, fmt.Sprintf("%s: %v", failure.Group, failure.Err))
	}
	return strings.Join(failures, "; ")
}

func TestAnswersComeInAnyOrder(t *testing.T) {
	t.Parallel()
	handler := shell(t, functions+`echo '{"max_turns":3}'
		while read -r a && read -r b && read -r c; do answer "$b"; answer "$c"; answer "$a"; done`, program.Config{})
	if failures := wantAnswered(t, posted(t, 3), handler, 3, 0); failures != "" {
		t.Error(failures)
	}
}

func TestOnlyTheTurnThatBreaksAProcessCountsAnAttempt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault, want string
		timeout     time.Duration
	}{
		"crash":    {fault: `echo no sku >&2; exit 3`, want: "2: exit status 3: no sku"},
		"bad line": {fault: `echo hello`, want: `2: the program wrote "hello"`},
		// The healthy turns have the same time, in which their process must also start.
		"hang": {fault: `sleep 600`, want: "2: the program did not answer in time", timeout: 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The first process fails with six turns in hand; the others, when they meet group 2.
			handler := shell(t, functions+`echo '{"max_turns":6}'
				if mkdir '`+t.TempDir()+`/first' 2>/dev/null; then
					for i in 1 2 3 4 5 6; do read -r l; done; `+test.fault+`
				fi
				while read -r l; do turn "$l"; if [ $g = 2 ]; then `+test.fault+`; else answer "$l"; fi; done`,
				program.Config{TurnTimeout: test.timeout})
			failures := wantAnswered(t, posted(t, 20), handler, 20, 2)
			hasOthers := strings.Count(failures, "; ") > strings.Count(failures, "; write")
			if !strings.HasPrefix(failures, test.want) || hasOthers {
				t.Errorf("got %q; want only %q", failures, test.want)
			}
		})
	}
}

func TestACancelledTurnLetsTheOthersOfItsProcessFinish(t *testing.T) {
	t.Parallel()
	said := make(chan string, 2)
	// The second turn is answered only once a command has shown that the first is cancelled.
	handler := shell(t, `echo '{"max_turns":2}'; read -r l; echo first >&2; read -r l; echo second >&2
		until echo '{"turn":1,"shared":{"command":"TryGetValue","key":"k"}}'; read -r l; [ -z "${l##*error*}" ]
		do :; done
		echo '{"turn":2,"ops":[]}'; sleep 600`, program.Config{Stderr: func(line string) { said <- line }})
	ctx, cancel := context.WithCancelCause(t.Context())
	first, second := make(chan string), make(chan string)
	go func() { first <- outcome(ctx, handler, messages.Message{ID: "1", Type: "a"}) }()
	<-said
	go func() { second <- outcome(t.Context(), handler, messages.Message{ID: "2", Type: "a"}) }()
	<-said
	cancel(messages.LockLost)
	got := <-second + " " + <-first
	if !strings.HasPrefix(got, "[] failed") || !strings.Contains(got, "killed: lock_lost") {
		t.Error(got)
	}
}

func TestARetiredProcessGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	said := make(chan string, 4)
	handler := shell(t, `echo '{"max_turns":2}'; while read -r l; do echo $$ >&2; done`,
		program.Config{Stderr: func(line string) { said <- line }})
	var turns sync.WaitGroup
	defer turns.Wait()
	all, cancelAll := context.WithCancel(t.Context())
	defer cancelAll()
	// retireOne leaves a process with one turn that is cancelled and one that goes on.
	retireOne := func(name string) (process string) {
		ctx, cancel := context.WithCancel(all)
		defer cancel()
		turns.Go(func() { outcome(ctx, handler, messages.Message{ID: name + " cancelled", Type: "a"}) })
		<-said
		turns.Go(func() { outcome(all, handler, messages.Message{ID: name + " long", Type: "a"}) })
		return <-said
	}
	first := retireOne("first")
	if second := retireOne("second"); first == second {
		t.Errorf("process %s got turns after it was retired", first)
	}
	// No third may start, so the worker must lock no more groups.
	for handler.ReaderLimit().Get() != 1 {
		runtime.Gosched()
	}
}

func TestResultsOfSharedStateNameTheirTurn(t *testing.T) {
	t.Parallel()
	// Both turns ask before either has its result. The second one's command fails, and the process lives on.
	handler := shell(t, functions+`echo '{"max_turns":2}'; read -r a; read -r b
		turn "$a"; [ $g = 1 ] || { l=$a; a=$b; b=$l; }
		turn "$a"; ta=$t; echo '{"turn":'$t',"shared":{"command":"Increment","key":"a","ttl":"1h"}}'
		turn "$b"; echo '{"turn":'$t',"shared":{"command":"Increment","key":"b","ttl":"1h","max":0}}'
		for i in 1 2; do read -r l; case $l in
			'{"turn":'$ta',"shared":{"success":true,"value":1,'*) good=$l;;
			*'"error":"state_failed: '*) answer "$b";;
		esac; done
		[ -n "$good" ] && answer "$a"; read -r l`, program.Config{})
	const want = `2: state_failed: Increment failed: key "b" would rise above max 0`
	if failures := wantAnswered(t, posted(t, 2), handler, 2, 2); failures != want {
		t.Error(failures)
	}
}

func TestGroupsThatNoProcessHasRoomForStayUnlocked(t *testing.T) {
	t.Parallel()
	full := make(chan string, 2)
	handler := shell(t, `echo '{"max_turns":4}'; for i in 1 2 3 4; do read -r l; done; echo full >&2; read -r l`,
		program.Config{MaxProcesses: 2, Stderr: func(line string) { full <- line }})
	broker := posted(t, 20)
	stop := broker.Serve("s", handler, append(following(handler), worker.StopTimeout(0))...)
	<-full
	<-full
	if locked := broker.Status("s").Locked; locked != 8 {
		t.Errorf("%d groups are locked", locked)
	}
	stop()
	if status := broker.Status("s"); status.Ready != 20 || broker.Failures() != nil {
		t.Errorf("after the stop: %+v, %v", status, broker.Failures())
	}
}

func TestLargeMessagesAreHeldInSmallerNumbers(t *testing.T) {
	t.Parallel()
	handler := shell(t, `echo '{"max_turns":1000}'; head -n 1 >/dev/null; echo '{"turn":1,"ops":[]}'`,
		program.Config{MaxProcesses: 8})
	huge := messages.Message{Type: "default", Body: messages.Body{Binary: make([]byte, 2<<20)}}
	got := outcome(t.Context(), handler, huge)
	if limit := handler.ReaderLimit().Get(); got != "[]" || limit < 60 || limit > 64 {
		t.Errorf("got %s, and room for %d turns", got, limit)
	}
}

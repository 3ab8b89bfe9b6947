package runs

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/parleytest"
)

func TestMain(m *testing.M) { process.Main(m) }

const (
	orders   = durable.Service[int, string]("orders")
	approval = client.Type[bool]("approval")
)

func order(run *durable.Run, _ int) (string, error) {
	reserve := func(context.Context, *durable.Attempt) (string, error) { return "shelf 4", nil }
	if _, err := durable.Step(run, "reserve", reserve); err != nil {
		return "", err
	}
	charge := func(_ context.Context, attempt *durable.Attempt) (string, error) {
		if attempt.Number == 1 {
			return "", errors.New("no answer")
		}
		return "pay-1", nil
	}
	if _, err := durable.Step(run, "charge", charge); err != nil {
		return "", err
	}
	_, err := durable.First(run, "decision",
		durable.Receive(run, approval), durable.Sleep(run, "patience", 48*time.Hour))
	if err != nil {
		return "", err
	}
	return durable.Step(run, "ship", func(context.Context, *durable.Attempt) (string, error) { return "parcel-9", nil })
}

// startOrder returns a broker on which the start of the run o1 waits, and the workers that can take it.
func startOrder(t *testing.T) (*parleytest.Broker, parleytest.Workers) {
	t.Helper()
	broker := parleytest.Start(t, parleytest.Services("orders"))
	function := durable.New(order, durable.Config{})
	t.Cleanup(function.Close)
	broker.Post("orders", orders.StartMessage(30), client.ToGroup("o1"))
	return broker, parleytest.Workers{"orders": function}
}

func parley(t *testing.T, broker *parleytest.Broker, line string) string {
	t.Helper()
	args := append([]string{"--server", broker.URL()}, strings.Fields(line)...)
	said, err := exec.CommandContext(t.Context(), process.Binary(t), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("parley %s: %v\n%s", line, err, said)
	}
	return string(said)
}

// expect wants the patterns to match, in this order.
func expect(t *testing.T, said string, patterns ...string) {
	t.Helper()
	rest := said
	for _, pattern := range patterns {
		match := regexp.MustCompile(pattern).FindStringIndex(rest)
		if match == nil {
			t.Fatalf("%s is missing from\n%s", pattern, said)
		}
		rest = rest[match[1]:]
	}
}

func TestHistoryGivesTheReasonOfACancel(t *testing.T) {
	broker, workers := startOrder(t)
	broker.Drain(workers)
	broker.Post("orders", client.Type[string](runs.TypeCancel).New("ordered twice"), client.ToGroup("o1"))
	broker.Drain(workers)
	expect(t, parley(t, broker, "why orders o1"), `It was cancelled: ordered twice`)
	expect(t, parley(t, broker, "trace d1"), `was cancelled: ordered twice`)
}

func TestHistoryNamesARunsSteps(t *testing.T) {
	broker, workers := startOrder(t)
	broker.Drain(workers)
	expect(t, parley(t, broker, "why orders o1"), `will try step charge again at \S+, after 1 attempt: no answer`)

	broker.RunFor(time.Hour, workers)
	expect(t, parley(t, broker, "why orders o1"),
		`has waited for the signal approval since 2030`, `is in sleep patience, from \S+ until 2030-01-03`)

	broker.Post("orders", approval.New(true), client.ToGroup("o1"))
	broker.Drain(workers)
	expect(t, parley(t, broker, "why orders o1"), `is a run that ended at \S+ It is done: "parcel-9"`)
	expect(t, parley(t, broker, "show orders o1"),
		`step +reserve +done +1 .*"shelf 4"`, `step +charge +done +2 .*"pay-1"`, `receive +approval +done .*true`,
		`sleep +patience +cancelled`, `step +ship +done +1 .*"parcel-9"`)
	expect(t, parley(t, broker, "show orders o1 --at 4"), `step +charge +retrying +1 .*again at \S+ no answer`)
	expect(t, parley(t, broker, "diff 3 4"), `record 2`, `failed step charge`)
	// The approval is another dialog, but the trace of a start goes on to the run's end.
	expect(t, parley(t, broker, "trace d1"),
		`started its run: 30`, `finished step reserve \(attempt 1.*"shelf 4"`, `failed step charge \(attempt 1`,
		`finished step charge \(attempt 2`, `kept the signal approval`, `finished step ship`, `is a run that is done`)

	exported := parley(t, broker, "export orders o1")
	expect(t, exported, `"name":"reserve"`, `"name":"charge"`, `"retries":1`, `"name":"ship"`)
	// How long a step took is no difference.
	exported = strings.Replace(exported, `"name":"ship"`, `"name":"ship","took":"5s"`, 1)
	for line := range strings.Lines(exported) {
		var turn worker.PastTurn
		if err := messages.Decode([]byte(line), &turn); err != nil {
			t.Fatal(err)
		}
		if differences := turn.Rerun(t.Context(), workers["orders"]).Differences; len(differences) > 0 {
			t.Errorf("the turn at %d now goes otherwise: %q", turn.Position, differences)
		}
	}
}

func TestANewcomersMistakesAreNamed(t *testing.T) {
	broker, workers := startOrder(t)
	broker.Post("orders", client.Content{Type: "approved"}, client.ToGroup("o1"))
	broker.Post("orders", approval.New(true))
	parley(t, broker, "post orders {count:3} --text --group o2")
	broker.RunFor(time.Hour, workers)
	expect(t, parley(t, broker, "why orders o1"), `keeps the signal approved, which it has not asked for`)
	expect(t, parley(t, broker, "dead list"), `name the run in Parley-Group`, `input: it is not JSON`)

	broker.Post("orders", approval.New(true), client.ToGroup("o1"))
	if said := parley(t, broker, "why orders o1"); strings.Contains(said, "parley work") {
		t.Errorf("a program would take the run's messages:\n%s", said)
	}
	held := regexp.MustCompile(`--tx (\S+)`).FindStringSubmatch(parley(t, broker, "receive orders --hold 1m"))
	parley(t, broker, "rollback --as orders --give-up --reason broken --tx "+held[1])
	said := parley(t, broker, "why orders o1")
	expect(t, said, `is parked`, `parley resume`)
	if strings.Contains(said, "parley skip") {
		t.Errorf("nothing would wake the run after a skip:\n%s", said)
	}
}

func TestHistoryShowsPlainRecords(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("notes"))
	_, err := broker.Client("notes").Do(t.Context(), func(ops *client.Ops) {
		ops.SetState(1, client.Group("n"))
		ops.Append("first", client.Group("n"))
		ops.Append("second", client.Group("n"))
		ops.DropRecords(0, 1, client.Group("n"))
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, parley(t, broker, "show notes n"), `RECORD.*\n1 .*"second"\n$`)
	expect(t, parley(t, broker, "log"), `appended record 0: "first"`, `appended record 1`, `dropped record 0`)
}

func TestTheBenchmarkCountsWholeRuns(t *testing.T) {
	line := strings.Fields("bench workflows --steps 5 -c 2 -t 2 --json --dir " + t.TempDir())
	said, err := exec.CommandContext(t.Context(), process.Binary(t), line...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	expect(t, string(said), `"workload": ?"workflows"`, `"steps": ?5`, `"per_second"`, `"journal_bytes": ?[1-9]`)
}

package console_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

const (
	runService = durable.Service[int, string]("orders")
	approval   = client.Type[bool]("approval")
)

// runs starts the run r1 of a function, as the service orders.
func (r *rig) runs(body func(*durable.Run, int) (string, error)) {
	ctx, stop := context.WithCancel(r.Context())
	stopped := make(chan error)
	function := durable.New(body, durable.Config{})
	go func() { stopped <- function.Serve(ctx, r.orders, worker.WithLogger(slog.New(slog.DiscardHandler))) }()
	r.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil && !errors.Is(err, context.Canceled) {
			r.Error(err)
		}
	})
	r.check(runService.Start(ctx, r.shop, "r1", 7))
}

func succeed(context.Context, *durable.Attempt) error { return nil }

// approvedOrder fails its first charge, and then waits for an approval.
func approvedOrder(run *durable.Run, _ int) (string, error) {
	durable.Undo(run, "refund", succeed)
	_, err := durable.Step(run, "charge", func(_ context.Context, attempt *durable.Attempt) (string, error) {
		if attempt.Number == 1 {
			return "", durable.RetryAfter(time.Minute, errors.New(markup))
		}
		return strings.Repeat("long ", 200) + "end", nil
	})
	if err != nil {
		return "", err
	}
	if approved, _ := durable.Receive(run, approval).Get(); !approved {
		return "", durable.Fail(403, "it was rejected")
	}
	return "shipped", nil
}

// steps waits for the name and the status of each step.
func (b browser) steps(want ...string) {
	b.Helper()
	b.until(fmt.Sprintf(`%s && $$('[data-key=Run] tbody tr')
		.map((row) => row.cells[0].textContent.trim() + ': ' + row.cells[1].textContent).join() === %q`,
		loaded, strings.Join(want, ",")))
}

func TestARunShowsItsStepsOnATimeline(t *testing.T) {
	t.Parallel()
	clock := actors.NewManualClock(time.Now())
	b := browse(rigOn(t, startBroker(t, actors.Config{Clock: clock})))
	b.apply(`{"services":{"shop":{},"orders":{}}}`)
	b.runs(approvedOrder)
	b.open("states?service=orders")
	b.until(`$('td[data-label=Run]')?.textContent === 'waiting'`)
	b.click(`td a[href^='#/group?']`)
	b.steps("start: done", "undo refund: open", "step charge: retrying")
	b.sees("again at", markup, "not needed so far")
	retrying := b.position()

	clock.Advance(time.Minute)
	b.steps("start: done", "undo refund: open", "step charge: done", "receive approval: open")
	clock.Advance(3 * time.Minute)
	// The charge took the first quarter of the time, and the wait takes the rest.
	b.until(`$$('.track .bar').slice(2).map((bar) => {
		const [own, whole] = [bar, bar.parentNode].map((each) => each.getBoundingClientRect());
		return [own.left, own.right].map((x) => Math.round(20 * (x - whole.left) / whole.width) * 5);
	}).join(' ') === '0,25 25,100'`)
	b.click(`tr:has(.failure) summary`)
	b.until(`$('tr:has(.failure) details[open]').textContent.includes('long end"') && !$('main img')`)
	b.sees("2 attempts", "Attempt 1")
	b.fits("run")

	b.check(runService.Signal(t.Context(), b.shop, "r1", approval.New(false)))
	b.steps("start: done", "undo refund: done", "step charge: done", "receive approval: done", "signal approval: done",
		"fail: done")
	b.until(`$('[data-key=Run] .title .badge').textContent === 'failed'`)
	b.until(`$('[data-key=Run] tbody tr:last-child .bar.bad')`)
	b.sees("error 403: it was rejected")

	b.submit("[name=moment]", fmt.Sprint(retrying))
	b.steps("start: done", "undo refund: open", "step charge: retrying")
}

var runSteps = flag.Int("steps", 230, "how many steps the long run has")

func TestEveryStepOfALongRunCanBeReached(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.runs(func(run *durable.Run, _ int) (string, error) {
		for i := range *runSteps - 1 {
			durable.Value(run, fmt.Sprint("part-", i), func() int { return i })
		}
		return "all there", nil
	})
	must(runService.Await(t.Context(), b.shop, "r1"))
	start := time.Now()
	b.open("group?service=orders&group=r1")
	t.Log("opening a run of", *runSteps, "steps took", time.Since(start))
	last := func(step int) string {
		return fmt.Sprintf(`%s && $('[data-key=Run] tr:last-child .name').textContent === 'part-%d'`, loaded, step)
	}
	for end := *runSteps; end > 100; end -= 100 {
		b.until(last(end - 2))
		b.click(".pager [rel=next]")
	}
	b.sees("Steps 1 to ", "all there")
	b.until(`$('[data-key=Run] td').textContent.trim() === 'start' && !$('.pager [rel=next]')`)
	b.click(".pager a")
	b.until(last(*runSteps - 2))
}

func TestRecordsThatAreNoRunsAreListed(t *testing.T) {
	t.Parallel()
	b := browse(emptyRig(t))
	b.commit("orders", `{"op":"set_state","group":"g","value":1}`)
	b.commit("orders", repeat(130, `{"op":"append","group":"g","value":"n%d"}`))
	b.open("group?service=orders&group=g")
	b.until(`$('[data-key=Records] td code').textContent === '"n0"' && !$('[data-key=Run]')`)
	b.sees("30 more")
	b.click(".pager [rel=next]")
	b.until(`$('[data-key=Records] td code').textContent === '"n100"'`)
}

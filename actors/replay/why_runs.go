package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// maxWhySteps bounds the steps that an explanation names for one run, which may have thousands of open calls.
const maxWhySteps = 20

// explainRun tells which steps a durable function's run waits for. It reports false if the group is not a run.
func (q *inquiry) explainRun(ctx context.Context, at Finding) (isRun bool, _ error) {
	asked := q.aboutGroup(at)
	query := messages.PeekQuery{Service: at.Service, Group: at.Group, Page: messages.Page{Limit: 1}}
	peeked, err := asked.Peek(ctx, query)
	if err != nil || len(peeked.Groups) == 0 {
		return false, err
	}
	run, err := ReadRun(ctx, asked, at.Service, at.Group, peeked.Groups[0].State)
	if run == nil {
		return false, err
	}
	q.Cut = q.Cut || run.Cut
	q.dropHarmfulRemedies(at)
	q.explainRunState(at, &run.State)
	before := len(q.Findings)
	for i := range run.Steps {
		if len(q.Findings)-before == maxWhySteps {
			q.Cut = true
			break
		}
		q.explainStep(at, &run.Steps[i])
	}
	if !run.State.Status.Ended() && !run.Cut {
		q.explainUnaskedSignal(at, run.Steps)
	}
	return true, nil
}

// dropHarmfulRemedies is for what has been found about a run's group. Its message may be all that would wake it, so
// that must be neither skipped nor given to a program under parley work.
func (q *inquiry) dropHarmfulRemedies(at Finding) {
	for i := range q.Findings {
		found := &q.Findings[i]
		if found.Broker != at.Broker || found.Service != at.Service || found.Group != at.Group {
			continue
		}
		found.Remedies = slices.DeleteFunc(found.Remedies, func(remedy Remedy) bool {
			return remedy == SkipMessage || remedy == StartWorker
		})
		if len(found.Remedies) == 0 {
			found.Remedies = nil
		}
	}
}

// explainUnaskedSignal names the latest signal of a type that the run has no receive for, as it may be misspelt.
func (q *inquiry) explainUnaskedSignal(at Finding, steps []runs.Step) {
	asked := map[string]bool{}
	for i := range steps {
		if steps[i].Kind == runs.KindReceive {
			asked[steps[i].Name] = true
		}
	}
	for _, step := range slices.Backward(steps) {
		if step.Kind == runs.KindSignal && !asked[step.Name] {
			text := fmt.Sprintf("keeps the signal %s, which it has not asked for.", quoteName(step.Name))
			q.find(at, WaitsForStep, text)
			return
		}
	}
}

func (q *inquiry) explainRunState(at Finding, state *runs.State) {
	switch {
	case state.Status.Ended():
		q.find(at, RunHasEnded, "is a run that ended at "+formatTime(state.EndedAt)+". It "+describeRunState(state))
	case state.Status == runs.Pending:
		q.find(at, WaitsForStep, "is a run that "+describeRunState(state)+".")
	case state.Status == runs.Undoing:
		q.find(at, WaitsForStep, "is a run that "+describeRunState(state))
	}
}

func (q *inquiry) explainStep(at Finding, step *runs.Step) {
	name := quoteName(step.Name)
	since := formatTime(step.BeganAt)
	if step.Status == runs.Retrying && step.Error != nil {
		const text = "will try %s %s again at %s, after %s"
		again := fmt.Sprintf(text, step.Kind, name, formatTime(step.Until), counted(step.Attempts, "attempt"))
		q.findBecause(at, RetriesStep, again, step.Error.Text)
		return
	}
	if step.Status != runs.Open {
		return
	}
	switch step.Kind {
	case runs.KindSleep:
		q.find(at, WaitsForStep, fmt.Sprintf("is in sleep %s, from %s until %s.", name, since, formatTime(step.Until)))
	case runs.KindReceive:
		q.find(at, WaitsForStep, fmt.Sprintf("has waited for the signal %s since %s.", name, since))
	case runs.KindCall:
		q.find(at, WaitsForStep, fmt.Sprintf("has waited for call %s to %s since %s.", name, quoteName(step.To), since))
	default:
	}
}

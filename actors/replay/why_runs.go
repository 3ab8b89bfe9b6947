package replay

import (
	"context"
	"fmt"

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
	q.explainRunState(at, &run.State)
	before := len(q.Findings)
	for i := range run.Steps {
		if len(q.Findings)-before == maxWhySteps {
			q.Cut = true
			break
		}
		q.explainStep(at, &run.Steps[i])
	}
	return true, nil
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

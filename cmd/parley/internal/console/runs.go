package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

type runQuery struct {
	groupQuery
	// Before is the number of a step, at which the page ends. Without it, the page has the latest steps.
	Before uint64 `json:"before"`
}

// run is a durable function's, with a page of its steps.
type run struct {
	Status     runs.Status `json:"status"`
	Version    int         `json:"version,omitzero"`
	StartedAt  time.Time   `json:"started_at,omitzero"`
	EndedAt    time.Time   `json:"ended_at,omitzero"`
	UndoFailed int         `json:"undo_failed,omitzero"`
	Progress   *content    `json:"progress,omitzero"`
	Result     *content    `json:"result,omitzero"`
	Error      *content    `json:"error,omitzero"`
	// Steps has the earlier ones as its next page, and Total counts all.
	Steps list[runStep] `json:"steps"`
	Cut   bool          `json:"cut,omitzero"`
}

// runStep has all that may be long as contents.
type runStep struct {
	runs.Step
	// Outcome is what parley show says of it.
	Outcome        string          `json:"outcome"`
	Content        *content        `json:"content,omitzero"`
	Reason         *content        `json:"reason,omitzero"`
	FailedAttempts []failedAttempt `json:"failed_attempts"`
}

type failedAttempt struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Reason  *content  `json:"reason"`
}

// oneRun returns nil if the group is absent, or is not a run.
func oneRun(ctx context.Context, asked source, query runQuery) (*run, error) {
	found, err := readRun(ctx, asked, query.groupQuery)
	if found == nil {
		return nil, unlessAbsent(err)
	}
	state := &found.State
	return &run{
		Status: state.Status, Version: state.Version, StartedAt: state.StartedAt, EndedAt: state.EndedAt,
		UndoFailed: state.UndoFailed, Cut: found.Cut,
		Progress: foldState(ctx, state.Progress, briefBytes),
		Result:   foldState(ctx, state.Result, briefBytes),
		Error:    foldError(ctx, state.Error),
		Steps: showEach(stepsBefore(found.Steps, query.Before), func(step runs.Step) runStep {
			return showStep(ctx, step)
		}),
	}, nil
}

func readRun(ctx context.Context, asked source, query groupQuery) (*replay.Run, error) {
	if query.Group == "" {
		return nil, messages.BadRequest.Errorf("name a group")
	}
	peek := messages.PeekQuery{Service: query.Service, Group: query.Group, Page: messages.Page{Limit: 1}}
	peeked, err := asked.Peek(ctx, peek)
	if err != nil || len(peeked.Groups) == 0 {
		return nil, err
	}
	return replay.ReadRun(ctx, asked, query.Service, query.Group, peeked.Groups[0].State)
}

// stepsBefore pages by the steps' numbers, which stay as they are while a run grows or a loop drops its old rounds.
func stepsBefore(all []runs.Step, before uint64) list[runs.Step] {
	end := slices.IndexFunc(all, func(step runs.Step) bool { return before != 0 && step.Number >= before })
	if end < 0 {
		end = len(all)
	}
	earlier := max(0, end-messages.DefaultPage)
	page := list[runs.Step]{Items: all[earlier:end], More: earlier, Total: len(all)}
	if earlier > 0 {
		page.Next = strconv.FormatUint(all[earlier].Number, 10)
	}
	return page
}

func showStep(ctx context.Context, step runs.Step) runStep {
	shown := runStep{Outcome: replay.StepOutcome(&step), Content: foldState(ctx, step.Value, briefBytes)}
	for _, failure := range step.Failures {
		attempt := failedAttempt{failure.Attempt, failure.At, foldError(ctx, failure.Error)}
		shown.FailedAttempts = append(shown.FailedAttempts, attempt)
	}
	// The error of a step that has made attempts is that of its last.
	if len(step.Failures) == 0 {
		shown.Reason = foldError(ctx, step.Error)
	}
	step.Value = nil
	step.Error = nil
	step.Failures = nil
	shown.Step = step
	return shown
}

func foldError(ctx context.Context, failure *runs.Error) *content {
	if failure == nil {
		return nil
	}
	return fold(ctx, formText, fmt.Appendf(nil, "error %d: %v", failure.Code, failure), briefBytes)
}

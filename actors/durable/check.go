package durable

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

const (
	// maxSkipped is how many new steps a check follows in one run, whose code may repeat one until it has a result.
	maxSkipped = 1000
	// maxRereads is how often a check looks at a run that keeps moving on.
	maxRereads = 3
	// shownRuns is how many runs a report names for each finding.
	shownRuns = 3
)

// FindingKind is what new code would do to a run.
type FindingKind string

// The kinds of findings.
const (
	// Conflict is a run that would be parked, at once or when it has to be compensated.
	Conflict FindingKind = "conflict"
	// NewStep would be begun, though the run has passed its place.
	NewStep FindingKind = "new"
	// RemovedStep has been recorded, and the code does not come to it.
	RemovedStep FindingKind = "removed"
	// Ends is a waiting run whose function would return.
	Ends FindingKind = "ends"
)

// Finding is one thing that new code would do to one run.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Step is its name, if the finding is of one.
	Step string `json:"step,omitzero"`
	Text string `json:"text"`
	// Guessed tells that it lies behind a new step, whose result the check has taken to be the zero value.
	Guessed bool `json:"guessed,omitzero"`
}

// CheckedRun is an open run, with what new code would do to it. Most have no findings.
type CheckedRun struct {
	Run      string    `json:"run"`
	Findings []Finding `json:"findings,omitempty"`
}

// Report is the outcome of [Function.Check].
type Report struct {
	// Open counts the runs that were checked, and Conflicts those with a [Conflict].
	Open      int `json:"open"`
	Conflicts int `json:"conflicts"`
	// Runs are those that have findings.
	Runs []CheckedRun `json:"runs"`
}

// String gives a line for each finding, with the runs that share it.
func (r Report) String() string {
	var order []Finding
	names := map[Finding][]string{}
	for _, run := range r.Runs {
		for _, finding := range run.Findings {
			if names[finding] == nil {
				order = append(order, finding)
			}
			names[finding] = append(names[finding], messages.Quote(run.Run))
		}
	}
	text := fmt.Appendf(nil, "open runs: %d, in conflict: %d\n", r.Open, r.Conflicts)
	for _, finding := range order {
		sharing := names[finding]
		text = fmt.Appendf(text, "%s: %s", finding.Kind, finding.Text)
		if finding.Guessed {
			text = append(text, ", if the new steps return zero values"...)
		}
		text = fmt.Appendf(text, ", in %s", strings.Join(sharing[:min(len(sharing), shownRuns)], ", "))
		if len(sharing) > shownRuns {
			text = fmt.Appendf(text, " and %d more", len(sharing)-shownRuns)
		}
		text = append(text, '\n')
	}
	return string(text)
}

// Check runs the function over every open run of the reader's service, with effects off, and tells what it would do
// to them if it were deployed. It calls no step and no undo, takes no lock and changes nothing, so the right to read
// is all that it needs. It takes the filters of [client.States.List].
func (f *Function) Check(ctx context.Context, reader *client.Reader, filters ...client.Filter) (Report, error) {
	report := Report{Runs: []CheckedRun{}}
	for run, err := range f.CheckEach(ctx, reader, filters...) {
		if err != nil {
			return report, err
		}
		report.Open++
		if len(run.Findings) > 0 {
			report.Runs = append(report.Runs, run)
		}
		if slices.ContainsFunc(run.Findings, func(finding Finding) bool { return finding.Kind == Conflict }) {
			report.Conflicts++
		}
	}
	return report, nil
}

// CheckEach is [Function.Check] for more runs than a report should hold. It yields each open run, in the order of
// their names, and stops after an error.
func (f *Function) CheckEach(
	ctx context.Context, reader *client.Reader, filters ...client.Filter,
) iter.Seq2[CheckedRun, error] {
	return func(yield func(CheckedRun, error) bool) {
		for group, err := range client.StatesOf[messages.JSON](reader).List(ctx, filters...) {
			var findings []Finding
			isOpen := false
			if err == nil {
				findings, isOpen, err = f.checkGroup(ctx, reader, group)
			}
			if err != nil {
				yield(CheckedRun{Run: group.Group}, fmt.Errorf("check the open runs: %w", err))
				return
			}
			if isOpen && !yield(CheckedRun{Run: group.Group, Findings: findings}, nil) {
				return
			}
		}
	}
}

// checkGroup looks again if the state has changed while the records were read, since the two must fit.
func (e *engine) checkGroup(
	ctx context.Context, reader *client.Reader, group client.GroupState[messages.JSON],
) (findings []Finding, isOpen bool, err error) {
	for range maxRereads {
		state, isRun := runs.ParseState(group.State)
		if !isRun || state.Status.Ended() || state.Status == runs.Pending {
			return nil, false, nil
		}
		records, err := readRecords(ctx, reader, group.Group)
		if err != nil {
			return nil, false, err
		}
		findings = e.checkRun(ctx, group, records)
		if len(findings) == 0 {
			break
		}
		version := group.Version
		group, _, err = client.StatesOf[messages.JSON](reader).Get(ctx, group.Group)
		if err != nil || group.Version == version {
			return findings, true, err
		}
	}
	return findings, true, nil
}

func readRecords(ctx context.Context, reader *client.Reader, run string) ([]messages.Record, error) {
	var records []messages.Record
	query := messages.ReadRecords{Group: run, Page: messages.Page{Limit: messages.MaxPage}}
	for page, err := range client.Pages(ctx, reader.Records, query) {
		if err != nil {
			return nil, err
		}
		records = append(records, page.Records...)
	}
	return records, nil
}

// check is a turn's part in [Function.Check]. Its methods do nothing on nil.
type check struct {
	now      time.Time
	findings []Finding
	// unreached are the recorded steps, from the first that the code has yet to ask for.
	unreached []*step
	// firstNew is the number of the first record that the check adds.
	firstNew uint64
	// wasWaiting tells that the code which ran last had begun all that it could.
	wasWaiting bool
	skipped    int
	// seen has the findings so far, since the steps of a fan-out share one.
	seen map[Finding]bool
}

func (e *engine) checkRun(
	ctx context.Context, group client.GroupState[messages.JSON], records []messages.Record,
) []Finding {
	state, err := e.stateOf(group.State, false)
	r := &Run{engine: e, name: group.Group, history: newHistory(), state: state}
	for _, record := range records {
		err = errors.Join(err, r.history.load(record))
	}
	c := &check{
		now: time.Now().UTC(), unreached: r.history.steps(func(*step) bool { return true }),
		firstNew: r.history.next, wasWaiting: len(state.Waiting) > 0, seen: map[Finding]bool{},
	}
	r.turn = &turn{ctx: ctx, check: c, ops: &client.Ops{}, err: err}
	defer r.evict()
	r.advance()
	if r.turn.err != nil {
		c.noteFault(r.turn.err)
		return c.findings
	}
	for _, s := range c.unreached {
		if !s.asked && s.kind != runs.KindUndo {
			c.note(RemovedStep, s.id.name, fmt.Sprintf("the %s %s is not reached", s.kind, messages.Quote(s.id.name)))
		}
	}
	r.findUndos()
	for _, s := range c.unreached {
		if !s.asked && s.kind == runs.KindUndo && !s.status.Ended() {
			c.noteFault(missingUndoError(s))
		}
	}
	return c.findings
}

func (c *check) note(kind FindingKind, name, text string) {
	finding := Finding{Kind: kind, Step: name, Text: text}
	if !c.seen[finding] {
		c.seen[finding] = true
		finding.Guessed = c.skipped > 0 && kind != RemovedStep
		c.findings = append(c.findings, finding)
	}
}

func (c *check) noteFault(err error) {
	var name string
	if conflict, is := errors.AsType[*ConflictError](err); is {
		name = conflict.Step
	}
	text, _ := messages.SplitReason(err.Error())
	c.note(Conflict, name, strings.TrimPrefix(text, "conflict "))
}

func (c *check) hasUnreached() bool {
	for len(c.unreached) > 0 && c.unreached[0].asked {
		c.unreached = c.unreached[1:]
	}
	return len(c.unreached) > 0
}

// isBeyond reports whether the code has come to what the run would do next in any case.
func (c *check) isBeyond() bool { return !c.hasUnreached() && !c.wasWaiting }

// stop ends the check of a run. It does not return.
func (c *check) stop(r *Run) { r.abort(nil) }

// noteNew is told of each step that the code begins.
func (c *check) noteNew(r *Run, asked request) {
	switch {
	case c == nil:
	case c.isBeyond():
		c.stop(r)
	case asked.kind == runs.KindStep:
		c.note(NewStep, asked.id.name, fmt.Sprintf("the step %s would run", messages.Quote(asked.id.name)))
	case asked.kind != runs.KindRace:
		text := fmt.Sprintf("the %s %s would be added", asked.kind, messages.Quote(asked.id.name))
		c.note(NewStep, asked.id.name, text)
	}
}

// skip stands in for the attempt at a new step.
func (c *check) skip(r *Run, asked request, recorded *step) {
	if recorded != nil || c.skipped >= maxSkipped {
		c.stop(r)
	}
	r.begin(asked, runs.Record{})
	c.skipped++
}

// isNew reports whether the check itself has begun a step.
func (c *check) isNew(s *step) bool { return c != nil && s.number >= c.firstNew }

// maySkip reports whether steps are all new, and keep the code from some that are recorded.
func (c *check) maySkip(steps ...*step) bool {
	isRecorded := func(s *step) bool { return !c.isNew(s) }
	return !slices.ContainsFunc(steps, isRecorded) && c.hasUnreached() && c.skipped < maxSkipped
}

// skipWait gives a new wait an outcome, and reports true, if conflicts may lie behind it.
func (c *check) skipWait(steps []*step) bool {
	if c == nil || !c.maySkip(steps...) {
		return false
	}
	steps[0].status = runs.Done
	c.skipped++
	return true
}

// endRound stops the check, since what follows is the next round's. A new loop is taken to end there instead.
func (c *check) endRound(r *Run, loop *step) {
	if !c.maySkip(loop) {
		c.stop(r)
	}
	c.skipped++
}

func (c *check) noteReturn(r *Run, err error) {
	switch {
	case !c.wasWaiting || r.history.isEnding():
	case err == nil:
		c.note(Ends, "", "the function would return its result")
	default:
		c.note(Ends, "", "the function would fail with "+messages.Quote(err.Error()))
	}
}

package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/messages"
)

type traceCommand struct {
	Dialog  string        `arg:"" help:"A dialog id such as '~d17'; the ~ may be left out."`
	Mermaid bool          `help:"Print the source of a Mermaid diagram."`
	Limit   int           `default:"1000" placeholder:"N" help:"The most steps to show (default: 1000)."`
	Moment  stored.AtFlag `embed:""`
	From    stored.Flag   `embed:""`
}

func (*traceCommand) Help() string {
	return `Draws the dialog's conversation with all that it caused: other dialogs, changes of state, failed
attempts and timers. It works for dialogs that have ended, and follows them to other brokers.

Example:

  parley trace d17
  parley trace d17 --mermaid > order.mmd`
}

func (c *traceCommand) Validate() error {
	if c.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	return nil
}

func (c *traceCommand) Run(ctx context.Context, g *cli.Globals) error {
	query := replay.TraceQuery{Dialog: c.Dialog, Until: c.Moment.At.At, MaxSteps: c.Limit}
	if c.From.Data == "" {
		others := &otherHistories{g: g}
		defer others.close()
		query.Elsewhere = others.open
	}
	readTrace := func(ctx context.Context, history *replay.History) (*replay.Trace, error) {
		return history.Trace(ctx, query)
	}
	trace, err := stored.AskHistory(ctx, g, c.From, readTrace)
	if err != nil {
		return err
	}
	remarks := c.remarks(g, trace)
	if !c.Mermaid || g.JSON {
		return cli.Show(g, trace, slices.Concat(drawTrace(trace), []string{""}, remarks)...)
	}
	for _, remark := range remarks {
		g.Note("%s", remark)
	}
	return g.PrintLines(strings.Split(strings.TrimSuffix(trace.Mermaid(), "\n"), "\n")...)
}

func (c *traceCommand) remarks(g *cli.Globals, trace *replay.Trace) (lines []string) {
	if trace.TrimmedAt != nil {
		trimmedAt := stored.DescribePoint(*trace.TrimmedAt)
		lines = append(lines, fmt.Sprintf("Its start has been trimmed: history begins after %s.", trimmedAt))
	}
	for _, side := range trace.Sides {
		lines = append(lines, fmt.Sprintf("Its side in %s %s is %s, with %s waiting.",
			side.Service, messages.Quote(side.Group), side.Status, display.Counted(side.Waiting, "message")))
	}
	switch {
	case trace.Cut:
		steps := display.Counted(len(trace.Steps), "step")
		lines = append(lines, fmt.Sprintf("Cut after %s; --limit shows more.", steps))
	case len(trace.Open) > 0:
		lines = append(lines, "Still open: "+strings.Join(trace.Open, ", ")+".")
	case trace.TrimmedAt == nil && len(trace.Unreached) == 0:
		lines = append(lines, "Every dialog that it began has ended.")
	}
	for _, missing := range trace.Unreached {
		lines = append(lines, fmt.Sprintf("What happened at broker %s is missing: %s.", missing.Broker, missing.Reason))
	}
	if origin := trace.Origin; origin != nil && origin.Schedule != "" {
		lines = append(lines, "It was posted when "+origin.Text+".")
	}
	if len(trace.Copies) > 0 {
		const text = "Topic %s also gave the message to its other subscribers, on %s."
		lines = append(lines, fmt.Sprintf(text, messages.Quote(trace.Topic), strings.Join(trace.Copies, ", ")))
	}
	if len(trace.CausedBy) > 0 {
		cause := strings.TrimPrefix(trace.CausedBy[0], "~")
		lines = append(lines, display.Step("What caused it", c.From.SuggestReading(g, "trace", cause)))
	}
	return lines
}

// drawTrace gives each participant a line that runs down, and puts the words to the right of them all.
func drawTrace(trace *replay.Trace) []string {
	const nameBytes, gap = 32, 2
	if len(trace.Steps) == 0 {
		return []string{"Dialog " + trace.Dialog + ", of which no step is kept"}
	}
	var names strings.Builder
	var columns []int
	for _, name := range trace.Participants {
		columns = append(columns, utf8.RuneCountInString(names.String()))
		fmt.Fprintf(&names, "%-*s%*s", 2*gap, messages.Clip(display.Plain(name), nameBytes), gap, "")
	}
	lifelines := []rune(strings.Repeat(" ", columns[len(columns)-1]+gap))
	for _, column := range columns {
		lifelines[column] = '│'
	}
	first := trace.Steps[0]
	last := trace.Steps[len(trace.Steps)-1]
	rows := [][]string{{"POSITION", strings.TrimRight(names.String(), " ")}}
	var before string
	for _, s := range trace.Steps {
		row := slices.Clone(lifelines)
		to := columns[slices.Index(trace.Participants, s.To)]
		if from := slices.Index(trace.Participants, s.From); from >= 0 {
			drawArrow(row, columns[from], to)
		} else {
			row[to] = cmp.Or(traceMarks[s.Fact.Kind], '•')
		}
		position := ""
		text := string(row) + " " + s.Label
		if entry := entryOf(s); entry != before {
			if before != "" {
				text += fmt.Sprintf("  (%s)", sinceStart(s.Time.Sub(first.Time)))
			}
			before = entry
			position = entry
		}
		rows = append(rows, []string{position, text})
	}
	heading := fmt.Sprintf("Dialog %s, from %s to %s",
		trace.Dialog, display.Instant(first.Time), display.Instant(last.Time))
	return append([]string{heading, ""}, display.Table(rows)...)
}

var traceMarks = map[replay.Kind]rune{replay.Failed: '✗', replay.DeadLettered: '✗'}

func drawArrow(row []rune, from, to int) {
	for i := min(from, to); i < max(from, to); i++ {
		row[i] = '─'
	}
	row[to] = '│'
	switch {
	case from < to:
		row[from], row[to-1] = '├', '>'
	case from > to:
		row[from], row[to+1] = '┤', '<'
	default:
		row[to], row[to+1] = '├', '<'
	}
}

// entryOf spells a step's position, with its broker if the trace has several.
func entryOf(s replay.Step) string {
	return strings.TrimSpace(s.Broker + " " + strconv.FormatUint(s.Position, 10))
}

// sinceStart may be below zero, by the clock of another broker.
func sinceStart(span time.Duration) string {
	if span < 0 {
		return span.Round(time.Millisecond).String()
	}
	return "+" + span.Round(time.Millisecond).String()
}

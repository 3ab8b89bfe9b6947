package history

import (
	"fmt"
	"strconv"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// describeRecords gives a run's latest steps, or another group's first records.
func describeRecords(group *replay.Group) []string {
	if group.Run != nil {
		return describeRun(group.Run)
	}
	lines := display.TableOf(group.Records, []string{"RECORD", "AT", "VALUE"}, func(record *messages.Record) []string {
		return []string{strconv.FormatUint(record.Number, 10), display.Instant(record.At), string(record.Value)}
	})
	if group.MoreRecords {
		lines = append(lines, "More records follow these.")
	}
	return lines
}

func describeRun(run *replay.Run) []string {
	earlier := max(0, len(run.Steps)-messages.DefaultPage)
	header := []string{"KIND", "NAME", "STATUS", "ATTEMPTS", "BEGAN", "TOOK", "RESULT"}
	lines := display.TableOf(run.Steps[earlier:], header, func(step *runs.Step) []string {
		attempts := ""
		if step.Attempts > 0 {
			attempts = strconv.Itoa(step.Attempts)
		}
		took := ""
		if !step.EndedAt.IsZero() {
			took = step.EndedAt.Sub(step.BeganAt).Round(time.Millisecond).String()
		}
		return []string{
			string(step.Kind), step.Name, string(step.Status), attempts,
			display.Instant(step.BeganAt), took, replay.StepOutcome(step),
		}
	})
	if earlier > 0 {
		lines = append(lines, fmt.Sprintf("These are the last of %d steps; --json has them all.", len(run.Steps)))
	}
	if run.Cut {
		const text = "Its records are too large to be read whole, so later steps are missing; parley log has them."
		lines = append(lines, text)
	}
	return lines
}

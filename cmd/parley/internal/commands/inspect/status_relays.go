package inspect

import (
	"fmt"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/statuswords"
	"github.com/parley/parley/messages"
)

// describeRelays gives a table of sources and one of sinks, if there are any.
func describeRelays(status *messages.Status) (lines []string) {
	if len(status.Sources) > 0 {
		header := []string{"SOURCE", "STREAM", "SEQUENCE", "BEHIND", "STATE"}
		table := display.TableOf(status.Sources, header, func(source *messages.SourceStatus) []string {
			sequence := strconv.FormatUint(source.Sequence, 10)
			behind := strconv.FormatUint(source.Behind, 10)
			return []string{source.Name, source.Stream, sequence, behind, statuswords.Relay(source.Problem)}
		})
		lines = append(lines, "")
		lines = append(lines, table...)
	}
	if len(status.Sinks) > 0 {
		header := []string{"SINK", "DEPTH", "OLDEST", "STATE"}
		table := display.TableOf(status.Sinks, header, func(sink *messages.SinkStatus) []string {
			oldest := display.Waited(sink.Depth, sink.OldestWait)
			return []string{sink.Subject, strconv.Itoa(sink.Depth), oldest, statuswords.Relay(sink.Problem)}
		})
		lines = append(lines, "")
		lines = append(lines, table...)
	}
	return lines
}

func adviseOnRelays(g *cli.Globals, status *messages.Status) (lines []string) {
	const finding = "%s %s: %s. It goes on by itself once that is mended."
	for _, source := range status.Sources {
		if source.Problem != "" {
			lines = append(lines, "", fmt.Sprintf(finding, "Source", source.Name, source.Problem))
		}
	}
	for _, sink := range status.Sinks {
		if sink.Problem != "" {
			skip := g.Suggest("skip", "", shell.Flag("--sink", sink.Subject), shell.Flag("--message", sink.Message))
			lines = append(lines, "", fmt.Sprintf(finding, "Sink", sink.Subject, sink.Problem),
				display.Step("Skip the first", skip))
		}
	}
	return lines
}

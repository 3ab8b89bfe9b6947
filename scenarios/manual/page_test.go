package manual

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// example is a command of a page, with the output that the page shows.
type example struct {
	Line    int
	Command string
	Output  string
}

func (e *example) unfinished() bool {
	return strings.HasSuffix(e.Command, `\`) || strings.Count(e.Command, "'")%2 == 1
}

func (e *example) matches(output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(e.Output)), "…", `[^"\n]+`)
	return regexp.MustCompile(`^` + pattern + `$`).MatchString(strings.TrimSpace(output))
}

func parsePage(page string) ([]*example, error) {
	var (
		examples  []*example
		current   *example
		inConsole bool
	)
	for i, line := range strings.Split(strings.ReplaceAll(page, "\r\n", "\n"), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			if current != nil && current.unfinished() {
				return nil, fmt.Errorf("line %d: the command does not end", current.Line)
			}
			inConsole, current = line == "```console", nil
		case !inConsole:
		case current != nil && current.unfinished():
			current.Command += "\n" + line
		case strings.HasPrefix(line, "$ "):
			current = &example{Line: i + 1, Command: line[len("$ "):]}
			examples = append(examples, current)
		case current == nil:
			return nil, fmt.Errorf("line %d: output comes before any command", i+1)
		default:
			current.Output += line + "\n"
		}
	}
	return examples, nil
}

func TestParsePage(t *testing.T) {
	got, err := parsePage("```sh\n$ not run\n```\n```console\n$ one \\\n  'a\n$ b'\nout\n$ two\n```\ntext\n")
	if err != nil {
		t.Fatal(err)
	}
	want := []*example{{Line: 5, Command: "one \\\n  'a\n$ b'", Output: "out\n"}, {Line: 9, Command: "two"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, page := range []string{"```console\nout\n```", "```console\n$ one 'a\n```"} {
		if _, err := parsePage(page); err == nil {
			t.Errorf("%q was accepted", page)
		}
	}
}

func TestEllipsisStandsForOneValue(t *testing.T) {
	shown := example{Output: `{"at":"…","n":1}`}
	for output, want := range map[string]bool{
		`{"at":"noon","n":1}`:           true,
		`{"at":"noon","n":2}`:           false,
		`{"at":"noon","more":"","n":1}`: false,
		`{"at":"noon","n":1} and more`:  false,
	} {
		if got := shown.matches(output); got != want {
			t.Errorf("matches(%s) = %t, want %t", output, got, want)
		}
	}
}

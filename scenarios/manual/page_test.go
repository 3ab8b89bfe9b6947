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
	// AnyOutput tells that the page does not show it.
	AnyOutput bool
}

func (e *example) unfinished() bool {
	return strings.HasSuffix(e.Command, `\`) || strings.Count(e.Command, "'")%2 == 1
}

func (e *example) matches(output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(e.Output)), "…", `[^"\n]+`)
	return e.AnyOutput || regexp.MustCompile(`^`+pattern+`$`).MatchString(strings.TrimSpace(output))
}

// page is what a page has to run, and the Go code that it quotes.
type page struct {
	Examples []*example
	Snippets []string
}

var partOfPage = regexp.MustCompile("(?ms)^<!-- (given|file|not run): ([^\n]+) -->$|^```(\\w*)\n(.*?)^```$")

func parsePage(text string) (p page, err error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var directive, argument string
	for _, at := range partOfPage.FindAllStringSubmatchIndex(text, -1) {
		line := 1 + strings.Count(text[:at[0]], "\n")
		if at[2] >= 0 {
			directive, argument = text[at[2]:at[3]], text[at[4]:at[5]]
			if directive == "given" {
				p.Examples = append(p.Examples, script(line, argument))
			}
			continue
		}
		switch kind, content := text[at[6]:at[7]], text[at[8]:at[9]]; {
		case directive == "not run":
		case directive == "file":
			p.Examples = append(p.Examples, script(line, "cat >"+argument+" <<'END OF FILE'\n"+content+"END OF FILE"))
		case kind == "sh" && strings.Contains(content, "&&"):
			return p, fmt.Errorf("line %d: a failure before && would go unseen; use a line for each command", line)
		case kind == "sh":
			p.Examples = append(p.Examples, script(line, content))
		case kind == "go":
			p.Snippets = append(p.Snippets, content)
		case kind == "console":
			shown, err := parseConsole(line+1, content)
			if err != nil {
				return p, err
			}
			p.Examples = append(p.Examples, shown...)
		}
		directive = ""
	}
	return p, nil
}

// script is commands whose output the page does not show. The first that fails ends the shell.
func script(line int, commands string) *example {
	return &example{Line: line, Command: "set -eo pipefail\n" + commands + "\nset +eo pipefail", AnyOutput: true}
}

func parseConsole(firstLine int, block string) (examples []*example, _ error) {
	var current *example
	for i, line := range strings.Split(strings.TrimSuffix(block, "\n"), "\n") {
		switch {
		case current != nil && current.unfinished():
			current.Command += "\n" + line
		case strings.HasPrefix(line, "$ "):
			current = &example{Line: firstLine + i, Command: line[len("$ "):]}
			examples = append(examples, current)
		case current == nil:
			return nil, fmt.Errorf("line %d: output comes before any command", firstLine+i)
		default:
			current.Output += line + "\n"
		}
	}
	if current.unfinished() {
		return nil, fmt.Errorf("line %d: the command does not end", current.Line)
	}
	return examples, nil
}

func TestParsePage(t *testing.T) {
	got, err := parsePage("<!-- not run: slow -->\n```sh\nskipped\n```\n" +
		"```console\n$ one \\\n  'a\n$ b'\nout\n$ two\n```\n" +
		"<!-- given: three -->\n```sh\nfour\n```\n```go\nfive\n```\n")
	if err != nil {
		t.Fatal(err)
	}
	want := page{
		Examples: []*example{
			{Line: 6, Command: "one \\\n  'a\n$ b'", Output: "out\n"},
			{Line: 10, Command: "two"},
			script(12, "three"),
			script(13, "four\n"),
		},
		Snippets: []string{"five\n"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, page := range []string{"```console\nout\n```", "```sh\nfalse && true\n```", "```console\n$ one 'a\n```"} {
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

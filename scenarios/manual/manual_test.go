package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
)

func TestMain(m *testing.M) { process.Main(m) }

// tool is a program that a page uses, other than parley.
type tool struct{ name, install string }

var (
	bash    = tool{"bash", "your system's package manager"}
	jq      = tool{"jq", "your system's package manager"}
	natsCLI = tool{"nats", "go install github.com/nats-io/natscli/nats@v0.5.0"}
)

// pages are paths from the root of the repository.
var pages = map[string][]tool{
	"docs/bug-walkthrough.md": {jq},
	"docs/debugging.md":       nil,
	"docs/nats-cli.md":        {natsCLI},
}

func TestPages(t *testing.T) {
	for page, tools := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			need(t, bash)
			for _, program := range tools {
				need(t, program)
			}
			runPage(t, filepath.Join("..", "..", page))
		})
	}
}

func need(t *testing.T, program tool) {
	t.Helper()
	if _, err := exec.LookPath(program.name); err == nil {
		return
	}
	giveUp := t.Skipf
	if os.Getenv("CI") != "" {
		giveUp = t.Fatalf
	}
	giveUp("this page needs %s on PATH; get it with %s", program.name, program.install)
}

package manual

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

func TestMain(m *testing.M) { process.Main(m) }

const root = "../.."

// programs are those that pages use, other than parley and go, and how to get each.
var programs = map[string]string{
	"jq": "your system's package manager", "python3": "your system's package manager",
	"curl": "your system's package manager", "openssl": "your system's package manager",
	"nats": "go install github.com/nats-io/natscli/nats@v0.5.0",
}

var versionArguments = map[string]string{"openssl": "version"}

func readPages(t *testing.T) map[string]page {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(root), "docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	pages := map[string]page{}
	for _, path := range append(paths, "README.md") {
		text, err := os.ReadFile(filepath.Join(root, path))
		if err == nil {
			pages[path], err = parsePage(string(text))
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return pages
}

func TestCommands(t *testing.T) {
	for path, p := range readPages(t) {
		if len(p.Examples) == 0 {
			continue
		}
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			tools.Need(t, "bash on PATH", "bash", "--version")
			for name, install := range programs {
				runsIt := func(e *example) bool { return strings.Contains(e.Command, name+" ") }
				if slices.ContainsFunc(p.Examples, runsIt) {
					version := cmp.Or(versionArguments[name], "--version")
					tools.Need(t, name+" on PATH (get it with "+install+")", name, version)
				}
			}
			runPage(t, path, p.Examples)
		})
	}
}

// isRunByTests reports whether a file is the order function or its program, which docs/durable.md quotes and runs.
func isRunByTests(path string) bool {
	return path == filepath.Join(root, "scenarios/internal/orders/orders.go") ||
		path == filepath.Join(root, "scenarios/examples/durable/main.go")
}

func TestGoCodeIsQuotedFromTheRepository(t *testing.T) {
	var code strings.Builder
	if err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && (strings.HasSuffix(path, "_test.go") || isRunByTests(path)) {
			var file []byte
			file, err = os.ReadFile(path)
			code.Write(file)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	tested := words(code.String())
	for path, p := range readPages(t) {
		for _, snippet := range p.Snippets {
			if !strings.Contains(tested, words(snippet)) {
				t.Errorf("no test has this code of %s; add it to snippets_test.go:\n%s", path, snippet)
			}
		}
	}
}

package scenarios_test

import (
	"bytes"
	"encoding/json"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/parley/parley/"

type listedPackage struct {
	ImportPath, Name, Dir, Doc           string
	Imports, Deps, GoFiles, XTestGoFiles []string
}

func (p *listedPackage) isIn(folders ...string) bool { return isIn(p.ImportPath, folders) }

func isIn(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.HasPrefix(strings.TrimPrefix(path, module)+"/", folder+"/")
	})
}

var listing = sync.OnceValues(exec.Command("go", "list", "-json", module+"...").Output)

func packages(t *testing.T) (all []*listedPackage) {
	t.Helper()
	listed, err := listing()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		p := &listedPackage{}
		if err := decoder.Decode(p); err != nil {
			t.Fatal(err)
		}
		// Reading the folder tells go test that a cached pass depends on it.
		_, _ = os.ReadDir(p.Dir)
		all = append(all, p)
	}
	return all
}

const (
	core    = "actors/internal/core"
	storage = "actors/internal/storage"
	edge    = "actors/internal/edge"
	host    = "actors/internal/host"
	process = "actors/internal/process"
)

var importRules = []struct {
	why         string
	from, never []string
	// direct lets a library have them.
	direct bool
}{
	{
		why:   "imports run one way",
		from:  []string{"messages"},
		never: []string{"persistence", "actors", "cmd", "scenarios"},
	},
	{
		why:   "it stores opaque bytes",
		from:  []string{"persistence"},
		never: []string{"messages/events", "actors", "cmd", "scenarios"},
	},
	{why: "imports run one way", from: []string{"actors"}, never: []string{"cmd", "scenarios"}},
	{why: "the product links no test code", from: []string{"cmd"}, never: []string{"scenarios", "testing"}},
	{
		why:  "the core has no network or disk",
		from: []string{core},
		// The catalog does take the rules for subjects from nats-server.
		never: []string{storage, edge, host, "persistence", "messages/client", "github.com/nats-io/nats.go"},
	},
	{
		why:    "the core is deterministic",
		from:   []string{core},
		never:  []string{"os", "net", "math/rand", "crypto/rand"},
		direct: true,
	},
	{why: "the broker imports its children", from: []string{core}, never: []string{core + "/broker"}},
	{why: "storage does not know where requests come from", from: []string{storage}, never: []string{edge}},
	{why: "it knows nothing of a broker", from: []string{host}, never: []string{core, storage, edge}},
	{why: "a process puts the parts together", from: []string{core, storage, edge, host}, never: []string{process}},
	{
		why: "a leader and a standby both use it",
		from: []string{
			process + "/clients", process + "/clock", process + "/cluster", process + "/diskspace",
			process + "/erasure", process + "/journal", process + "/localstate", process + "/outside",
		},
		never: []string{process + "/leader"},
	},
	{
		why:   "a leader does not decide when to lead",
		from:  []string{process + "/leader"},
		never: []string{process + "/node", process + "/standalone", process + "/cluster"},
	},
	{
		why:   "a service stays small",
		from:  []string{"messages/client", "actors/worker", "actors/durable"},
		never: []string{"github.com/nats-io/nats-server", "github.com/asynkron", "persistence"},
	},
}

func TestImportRules(t *testing.T) {
	for _, rule := range importRules {
		held := 0
		for _, p := range packages(t) {
			if !p.isIn(rule.from...) {
				continue
			}
			held++
			imports := p.Deps
			if rule.direct {
				imports = p.Imports
			}
			for _, path := range imports {
				if isIn(path, rule.never) {
					t.Errorf("%s imports %s, but %s", p.ImportPath, path, rule.why)
				}
			}
		}
		if held < len(rule.from) {
			t.Errorf("not all of %q exist", rule.from)
		}
	}
}

func hasOutput(example *doc.Example) bool { return example.Output != "" }

func TestPublicPackagesHaveDocsAndACheckedExample(t *testing.T) {
	for _, p := range packages(t) {
		onlyTests := len(p.GoFiles) == 0 || slices.Equal(p.GoFiles, []string{"doc.go"})
		if p.Name == "main" || onlyTests || strings.Contains(p.ImportPath, "/internal/") {
			continue
		}
		checked := slices.ContainsFunc(p.XTestGoFiles, func(name string) bool {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.ParseComments)
			return err == nil && slices.ContainsFunc(doc.Examples(file), hasOutput)
		})
		if p.Doc == "" || !checked {
			t.Errorf("%s needs a package comment and an example with its output, or belongs under internal",
				p.ImportPath)
		}
	}
}

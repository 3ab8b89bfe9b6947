package parleytest_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// spy keeps what a test would be told.
type spy struct {
	testing.TB
	told strings.Builder
}

func (s *spy) Output() io.Writer { return &s.told }

func (s *spy) Fatal(args ...any) {
	fmt.Fprint(&s.told, args...)
	runtime.Goexit()
}

func writeCatalog(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAMistakeInACatalogFileHasItsLine(t *testing.T) {
	for _, mistake := range []string{"max_atempts: 1", "contracts: [missing]"} {
		path := writeCatalog(t, "services:\n  s:\n    "+mistake)
		test := &spy{TB: t}
		done := make(chan struct{})
		go func() {
			defer close(done)
			parleytest.CatalogFile(test, path)
		}()
		<-done
		if !strings.HasPrefix(test.told.String(), path+":3: ") {
			t.Errorf("%s: told %q", mistake, &test.told)
		}
	}
}

func TestAFailedTurnIsListedAndLoggedInFull(t *testing.T) {
	test := &spy{TB: t}
	broker := parleytest.Start(test, parleytest.CatalogFile(t, writeCatalog(t, "services: {s: {}}")))
	counter := worker.New[int]()
	worker.On(counter, client.Type[int]("count"), func(context.Context, *worker.Turn[int], int) error { return nil })
	broker.Post("s", client.Text("count", "1"))
	broker.Post("s", client.Text("count", "x"), client.ToGroup("g"))
	broker.Drain(parleytest.Workers{"s": counter})
	const want = `service "s", group "g", attempt 1 at "count": decode`
	if failed := broker.Failures(); len(failed) != 1 || !strings.HasPrefix(failed[0].String(), want) {
		t.Errorf("the failures are %v", failed)
	}
	if !strings.Contains(test.told.String(), "invalid character 'x'") {
		t.Errorf("the log lacks the cause:\n%s", &test.told)
	}
}

package typescript

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
	"github.com/parley/parley/scenarios/internal/tools"
)

func TestMain(m *testing.M) { process.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build makes the types from a running broker's document, and returns the path of the program.
func build(t *testing.T, document string) string {
	dir := tools.Copy(t, "package.json", "tsconfig.json", "carts.ts", "server.ts", "mistakes.ts")
	packages, err := filepath.Abs("node_modules")
	must(t, err)
	must(t, os.Symlink(packages, filepath.Join(dir, "node_modules")))
	for _, script := range [][]string{{"run", "types", "--", document}, {"run", "build"}} {
		npm := exec.CommandContext(t.Context(), "npm", script...)
		npm.Dir = dir
		npm.Env = append(os.Environ(), "npm_config_update_notifier=false")
		if output, err := npm.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return filepath.Join(dir, "dist", "server.js")
}

// start runs a command until the end of the test.
func start(t *testing.T, command *exec.Cmd) {
	command.Stderr = t.Output()
	must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
}

func TestCarts(t *testing.T) {
	tools.Need(t, "node on PATH", "node", "--version")
	tools.Need(t, "its packages (run npm ci in scenarios/examples/typescript)",
		"node", "--eval", `require.resolve("typescript")`)
	broker := process.Serve(t, "--api", "127.0.0.1:0")
	broker.Apply(`{"services":{"carts":{"max_attempts":1,"on_poison":"fail"}}}`)

	node := exec.CommandContext(t.Context(), "node", build(t, broker.API()+"/v1/openapi.json"))
	node.Env = append(os.Environ(), "PORT=0")
	stdout, err := node.StdoutPipe()
	must(t, err)
	start(t, node)
	url, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	start(t, broker.Command("work", "carts", "--url", strings.TrimSpace(url)))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	carts := client.New(broker.Connect(), "carts")
	must(t, client.Key[int]{Name: "price/tea", TTL: time.Hour}.AddOrUpdate(ctx, carts, 300))
	add := func(body string) (*messages.Message, error) {
		content := client.Content{Body: messages.Body{JSON: messages.JSON(body)}}
		return carts.Call(ctx, client.Call{To: "carts", ToGroup: "ann", Content: content})
	}
	expect := func(want string) {
		t.Helper()
		if answer, err := add(`{"sku":"tea"}`); err != nil || string(answer.Bytes()) != want {
			t.Fatalf("got %v (%v); want %s", answer, err, want)
		}
	}

	expect(`{"skus":["tea"],"cents":300}`)
	for body, want := range map[string]string{`{"sku":"gold"}`: "gold is not for sale", `null`: ""} {
		if _, err := add(body); !errors.Is(err, messages.DialogClosed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", body, err)
		}
	}
	expect(`{"skus":["tea","tea"],"cents":600}`)
}

package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/commands/serve"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/messages"
)

// childBroker is this program's serve command, run as a child.
type childBroker struct {
	*exec.Cmd
	url string
}

func serveBeside(g *cli.Globals, dir string, flags ...string) (*childBroker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	args := []string{
		"serve", "--json", "--broker", messages.DefaultBroker, "--data", dir,
		"--listen", "127.0.0.1:0", "--http", webserver.Off, "--log-level", "warn",
	}
	child := &childBroker{Cmd: exec.Command(self, append(args, flags...)...)}
	child.Stderr = g.Stderr
	// With the user's environment it could be sent to a journal that is in use.
	child.Env = append(os.Environ(), "PARLEY_JOURNAL=", "PARLEY_JOURNAL_SYSTEM=")
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	var started serve.Serving
	line, err := bufio.NewReader(output).ReadBytes('\n')
	if err == nil {
		err = messages.Decode(line, &started)
	}
	if err != nil {
		child.stop()
		return nil, fmt.Errorf("the broker did not start: %w", err)
	}
	child.url = started.URL
	return child, nil
}

func (c *childBroker) stop() {
	// Windows has no such signal. The data is about to be removed, so how it stops does not matter.
	if c.Process.Signal(os.Interrupt) != nil {
		_ = c.Process.Kill()
	}
	_ = c.Wait()
}

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/process"
)

// runPage runs a page's commands against a new broker, and stops at the first that differs.
func runPage(t *testing.T, path string, examples []*example) {
	t.Helper()
	fields, err := runShell(t, examples, process.Serve(t).URL())
	for i, shown := range examples {
		if len(fields) <= 2*i+2 {
			t.Fatalf("%s:%d: the shell ended (%v) in\n$ %s\n%s", path, shown.Line, err, shown.Command, fields[2*i])
		}
		output, status := fields[2*i], fields[2*i+1]
		showsStatus := i+1 < len(examples) && examples[i+1].Command == "echo $?"
		if !shown.matches(output) || status != "0" && !showsStatus {
			t.Fatalf("%s:%d:\n$ %s\nexited with %s and printed:\n%s\nThe page shows:\n%s",
				path, shown.Line, shown.Command, status, output, shown.Output)
		}
	}
}

// runShell returns each command's output and exit status in turn, and then whatever followed.
func runShell(t *testing.T, examples []*example, url string) ([]string, error) {
	t.Helper()
	source, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	var script strings.Builder
	script.WriteString("trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n")
	for _, shown := range examples {
		// The subshell hands the status on, for an "echo $?".
		fmt.Fprintf(&script, "%s\n"+`(status=$?; printf '\0%%d\0' $status; exit $status)`+"\n", shown.Command)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script.String())
	shell.Dir = t.TempDir()
	shell.WaitDelay = time.Second
	// The reader's own NATS settings and contexts could send the commands to a real server.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NATS_") || strings.HasPrefix(variable, "PARLEY_")
	})
	shell.Env = slices.Concat(inherited, []string{
		"NATS_URL=" + url,
		"PARLEY_SOURCE=" + source,
		"XDG_CONFIG_HOME=" + t.TempDir(),
		"PATH=" + filepath.Dir(process.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
	})
	output, err := shell.CombinedOutput()
	return strings.Split(string(output), "\x00"), err
}

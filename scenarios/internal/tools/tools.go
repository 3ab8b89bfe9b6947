// Package tools lets tests depend on programs other than Go.
package tools

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips the test unless a command succeeds. With CI set, it fails the test instead.
func Need(t *testing.T, what string, command ...string) {
	t.Helper()
	err := exec.Command(command[0], command[1:]...).Run()
	if err == nil {
		return
	}
	giveUp := t.Skipf
	if os.Getenv("CI") != "" {
		giveUp = t.Fatalf
	}
	giveUp("this test needs %s: %v", what, err)
}

// DependOn keeps go test from serving a cached pass after a script has changed. It notes the files
// that a test looks at, but not those that its children do.
func DependOn(t *testing.T, script string) {
	t.Helper()
	if _, err := os.Stat(script); err != nil {
		t.Fatal(err)
	}
}

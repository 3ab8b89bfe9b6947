package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
)

// PrintLines writes lines to standard output in one piece, each made safe by [display.Plain].
func (g *Globals) PrintLines(lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(display.Plain(line) + "\n")
	}
	if _, err := g.Stdout.WriteString(text.String()); err != nil {
		return fmt.Errorf("print the result: %w", err)
	}
	return nil
}

// Show prints a command's result: value under --json, else the lines.
func Show[T any](g *Globals, value T, lines ...string) error {
	if !g.JSON {
		return g.PrintLines(lines...)
	}
	encoded, err := messages.EncodeSorted(value)
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	return g.PrintLines(string(encoded))
}

// Report tells on standard error why a command failed.
func (g *Globals) Report(err error) {
	line := "parley: " + display.OneLine(err)
	if g.JSON {
		failure := messages.Error{Code: "failed"} // Unless it is a refusal.
		if refusal, ok := errors.AsType[*messages.Error](err); ok {
			failure = *refusal
		}
		failure.Message = strings.ToValidUTF8(strings.TrimPrefix(err.Error(), string(failure.Code)+": "), "\uFFFD")
		if encoded, err := messages.Encode(messages.Refusal{Error: &failure}); err == nil {
			line = string(encoded)
		}
	}
	g.Note("%s", line)
}

// Note tells a person something that is no part of the result.
func (g *Globals) Note(format string, args ...any) {
	g.writeStderr(display.Plain(fmt.Sprintf(format, args...)) + "\n")
}

// writeStderr has nowhere to report its own failure.
func (g *Globals) writeStderr(text string) { _, _ = g.Stderr.WriteString(text) }

// SyncOutput puts output that goes to a file on disk, since it is about to be the only copy.
func (g *Globals) SyncOutput() error {
	info, err := g.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return g.Stdout.Sync()
}

// IsTerminal reports whether a person reads or types there. The null device does not count.
func IsTerminal(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}

// ShowProgress keeps a line up to date on standard error, if that is a terminal, until erase.
func (g *Globals) ShowProgress(doing string) (progress func(done, total uint64), erase func()) {
	if !IsTerminal(g.Stderr) {
		return nil, func() {}
	}
	const interval = 200 * time.Millisecond
	var shown time.Time
	return func(done, total uint64) {
			if time.Since(shown) >= interval {
				shown = time.Now()
				g.writeStderr(fmt.Sprintf("\r%s: %3d%%", doing, 100*done/max(1, total)))
			}
		}, func() {
			g.writeStderr(fmt.Sprintf("\r%*s\r", len(doing+": 100%"), ""))
		}
}

// ProgressInterval is the time between two notes on how far a long command is.
const ProgressInterval = time.Second

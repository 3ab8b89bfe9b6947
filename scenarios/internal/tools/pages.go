package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// FileFromPage saves the block of a page under docs/ whose first line is a comment with the file's name, and
// returns its path. Replacements are pairs of old and new text, for what a test cannot take as it is.
func FileFromPage(tb testing.TB, page, name string, replacements ...string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	if err != nil {
		tb.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```\\w+\n(# " + regexp.QuoteMeta(name) + "\n.*?)```").FindSubmatch(text)
	if block == nil {
		tb.Fatalf("%s does not show %s", page, name)
	}
	path := filepath.Join(tb.TempDir(), name)
	content := strings.NewReplacer(replacements...).Replace(string(block[1]))
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil { //nolint:gosec // The path is the test's own.
		tb.Fatal(err)
	}
	return path
}

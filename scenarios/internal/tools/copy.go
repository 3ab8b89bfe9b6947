package tools

import (
	"os"
	"path/filepath"
	"testing"
)

// Copy returns a temporary folder with copies of these files, so that building them leaves nothing in the repository.
func Copy(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file), content, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

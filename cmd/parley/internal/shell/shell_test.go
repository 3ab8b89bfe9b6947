package shell

import (
	"os/exec"
	"testing"

	"github.com/parley/parley/cmd/parley/internal/display"
)

func TestShellWordsPassUnchanged(t *testing.T) {
	for _, text := range []string{"", "a", "~t1", "a b", `it's "$HOME" \ *`, "a!b", "{a,b}", "é\n'\\\x1b1\u202e"} {
		word := Word(text)
		//nolint:gosec // The shell is the judge.
		got, err := exec.CommandContext(t.Context(), "bash", "-c", "printf %s "+word).Output()
		if err != nil || string(got) != text || display.Plain(word) != word {
			t.Errorf("%q as %s gave %q (%v)", text, word, got, err)
		}
	}
}

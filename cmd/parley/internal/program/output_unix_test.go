//go:build unix

package program

import (
	"io"
	"testing"
	"time"
)

func TestAnAnswerIsReadHoweverLongAfterTheExit(t *testing.T) {
	p, err := start(&Config{Command: []string{"sh", "-c", "printf answer"}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.kill()
	<-p.exited
	// As after a stall of the machine.
	p.output.endAfter(-time.Hour)
	if line, err := p.lines.Next(); string(line) != "answer" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestAPipeThatIsHeldOpenEndsAfterWhatItHolds(t *testing.T) {
	for _, written := range []string{"", "last words"} {
		pipe, heldOpen, err := newOutputPipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { closeAll(pipe.file, heldOpen) })
		if _, err := heldOpen.WriteString(written); err != nil {
			t.Fatal(err)
		}
		pipe.endAfter(-time.Hour)
		if got, err := io.ReadAll(pipe); string(got) != written || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, written)
		}
	}
}

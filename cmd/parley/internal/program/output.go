package program

import (
	"bytes"
	"errors"
	"os"
	"time"
)

// outputGrace is how long the end of a process's output is awaited after its exit, since a child of its own may hold
// the pipe open.
const outputGrace = time.Second

// outputPipe is where a process's standard output or error is read. All that the process has written is read, however
// late that is done.
type outputPipe struct {
	file *os.File
	// rest is what the pipe held when its grace was found to be over.
	rest *bytes.Reader
}

// newOutputPipe also returns the end for the process.
func newOutputPipe() (*outputPipe, *os.File, error) {
	file, end, err := os.Pipe()
	return &outputPipe{file: file}, end, err
}

// endAfter has reads wait no longer than a grace from now. It reports false where pipes have no deadlines.
func (p *outputPipe) endAfter(grace time.Duration) bool {
	return p.file.SetReadDeadline(time.Now().Add(grace)) == nil
}

func (p *outputPipe) Read(into []byte) (int, error) {
	if p.rest == nil {
		count, err := p.file.Read(into)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return count, err
		}
		// Past its deadline a read fails even if the pipe has data.
		p.rest = bytes.NewReader(readWithoutWaiting(p.file))
	}
	return p.rest.Read(into)
}

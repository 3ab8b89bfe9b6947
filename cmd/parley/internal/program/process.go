package program

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/cmd/parley/internal/jsonlines"
)

const (
	// exitGrace is how long a process has to end once its input is closed.
	exitGrace = 2 * time.Second
	// outputGrace is how long its output is read after that, since a child of its own may hold it open.
	outputGrace = time.Second
)

// process is one run of the program.
type process struct {
	command *exec.Cmd
	// input is written to. Its other end is kept too, to see what the process has left unread.
	input, inputEnd *os.File
	output          *os.File
	lines           *jsonlines.Reader
	stderr          *stderr
	exited          chan struct{}
	// kill ends the process and its children, and returns when it is gone.
	kill func()

	turn uint64
	// sent counts the bytes written in this turn.
	sent int64
}

// endedError tells of a process that ended where it should have answered.
type endedError struct {
	state  *os.ProcessState
	stderr string
	// unread is set if it took nothing of the turn's input.
	unread bool
}

// Error has the cause on its first line, which is all that tables show and reruns compare.
func (e *endedError) Error() string {
	cause, rest := splitCause(e.stderr)
	var first string
	switch {
	case e.unread:
		first = fmt.Sprintf("it ended before it read its input (%s)", e.state)
	case cause == "" || e.state.Success():
		first = fmt.Sprintf("the program ended without an answer (%s)", e.state)
	default:
		first = e.state.String()
	}
	if cause != "" {
		first += ": " + cause
	}
	return strings.TrimSpace(first + "\n" + rest)
}

func start(config *Config) (*process, error) {
	p := &process{command: exec.Command(config.Command[0], config.Command[1:]...), stderr: &stderr{forward: config.Stderr}, exited: make(chan struct{})}
	var outputEnd *os.File
	var inputErr, outputErr error
	p.inputEnd, p.input, inputErr = os.Pipe()
	p.output, outputEnd, outputErr = os.Pipe()
	defer closeAll(outputEnd)
	p.command.Stdin, p.command.Stdout, p.command.Stderr, p.command.WaitDelay = p.inputEnd, outputEnd, p.stderr, outputGrace
	isolate(p.command)
	err := errors.Join(inputErr, outputErr)
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		closeAll(p.input, p.inputEnd, p.output)
		return nil, err
	}
	p.lines = jsonlines.NewReader(p.output)
	killAll := sync.OnceFunc(func() { killGroup(p.command.Process) })
	p.kill = func() {
		killAll()
		<-p.exited
		closeAll(p.inputEnd, p.output)
	}
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // ProcessState tells the outcome.
		killAll()
		p.stderr.flush()
		closeAll(p.input)
		_ = p.output.SetReadDeadline(time.Now().Add(outputGrace)) // It fails only where pipes have none.
	}()
	return p, nil
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // It fails only if the pipe is closed already, or was never made.
	}
}

func (p *process) beginTurn() uint64 {
	// What came before the first turn may be why the process could not start.
	if p.turn > 0 {
		p.stderr.forget()
	}
	p.turn, p.sent = p.turn+1, 0
	return p.turn
}

// exchange writes a line and returns the next that the process writes.
func (p *process) exchange(line []byte) ([]byte, error) {
	// At the same time as the read, since the process may write before it has read all.
	written := make(chan int, 1)
	go func() {
		count, _ := p.input.Write(append(line, '\n')) // It fails only once the process is ending.
		written <- count
	}()
	answer, err := p.lines.Next()
	switch {
	case errors.Is(err, jsonlines.ErrTooLong):
		return nil, fmt.Errorf("the program's output: %w", err)
	case err == nil:
		p.sent += int64(<-written)
		return answer, nil
	}
	p.awaitExit()
	p.sent += int64(<-written)
	left, _ := io.Copy(io.Discard, p.inputEnd) // It fails only after a kill, which has its own error.
	return nil, &endedError{state: p.command.ProcessState, stderr: p.stderr.lastWords(), unread: left >= p.sent}
}

// awaitExit closes the process's input, and kills it if it does not take the hint.
func (p *process) awaitExit() {
	closeAll(p.input)
	defer time.AfterFunc(exitGrace, p.kill).Stop()
	<-p.exited
}

func (p *process) stop() {
	p.awaitExit()
	p.kill()
}

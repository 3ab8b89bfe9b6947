package program

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/cmd/parley/internal/jsonlines"
)

const (
	// exitGrace is how long a process has to end once its input is closed.
	exitGrace = 2 * time.Second
	// Lines that are ready together go to a process in one write, of up to a pipe's size.
	queuedLines = 64
	writeBytes  = 64 << 10
)

// process is one run of the program.
type process struct {
	command *exec.Cmd
	// input is written to. Its other end is kept too, to see what the process has left unread.
	input, inputEnd *os.File
	output, logs    *outputPipe
	lines           *jsonlines.Reader
	stderr          *stderr
	exited          chan struct{}
	// kill ends the process and its children, and returns when it is gone.
	kill func()

	// outgoing has the lines for its input, and queued counts their bytes.
	outgoing chan []byte
	queued   atomic.Int64
	// written gets the count of those that went into the pipe, once no more will.
	written chan int64
	// holdsMany is set once the process has asked for more than one turn at a time.
	holdsMany atomic.Bool
}

// endedError tells of a process that ended where it should have answered.
type endedError struct {
	state  *os.ProcessState
	stderr string
	// consumed counts the bytes of input that it took, and unread tells that none was the turn's.
	consumed int64
	unread   bool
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
	p := &process{
		command:  exec.Command(config.Command[0], config.Command[1:]...),
		stderr:   &stderr{forward: config.Stderr},
		exited:   make(chan struct{}),
		outgoing: make(chan []byte, queuedLines),
		written:  make(chan int64, 1),
	}
	var outputEnd, logsEnd *os.File
	var inputErr, outputErr, logsErr error
	p.inputEnd, p.input, inputErr = os.Pipe()
	p.output, outputEnd, outputErr = newOutputPipe()
	p.logs, logsEnd, logsErr = newOutputPipe()
	defer closeAll(outputEnd, logsEnd)
	p.command.Stdin = p.inputEnd
	p.command.Stdout = outputEnd
	p.command.Stderr = logsEnd
	isolate(p.command)
	err := errors.Join(inputErr, outputErr, logsErr)
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		closeAll(p.input, p.inputEnd, p.output.file, p.logs.file)
		return nil, err
	}
	p.lines = jsonlines.NewReader(p.output)
	killAll := sync.OnceFunc(func() { killGroup(p.command.Process) })
	p.kill = func() {
		killAll()
		<-p.exited
		closeAll(p.inputEnd, p.output.file)
	}
	go func() {
		defer close(p.exited)
		p.copyLogsUntilExit()
		killAll()
		closeAll(p.input)
		p.output.endAfter(outputGrace)
	}()
	go p.feed()
	return p, nil
}

// copyLogsUntilExit returns when the process has ended, and its standard error has been passed on.
func (p *process) copyLogsUntilExit() {
	defer closeAll(p.logs.file)
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(p.stderr, p.logs) // It fails only if the pipe is closed below.
		p.stderr.flush()
	})
	_ = p.command.Wait() // ProcessState tells the outcome.
	if !p.logs.endAfter(outputGrace) {
		defer time.AfterFunc(outputGrace, func() { closeAll(p.logs.file) }).Stop()
	}
	copying.Wait()
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // It fails only if the pipe is closed already, or was never made.
	}
}

// write waits only while the process is far behind with its input.
func (p *process) write(line []byte) {
	p.queued.Add(int64(len(line) + 1))
	select {
	case p.outgoing <- line:
	case <-p.exited:
	}
}

// feed has a goroutine of its own, since the process may write before it has read all.
func (p *process) feed() {
	pipe := &countingWriter{Writer: p.input}
	defer func() { p.written <- pipe.count }()
	// Its errors come only once the process is ending.
	buffer := bufio.NewWriterSize(pipe, writeBytes)
	for {
		select {
		case line := <-p.outgoing:
			_, _ = buffer.Write(line)
			_ = buffer.WriteByte('\n')
		case <-p.exited:
			return
		}
		if len(p.outgoing) == 0 && p.holdsMany.Load() {
			// The turns that one reply has brought are about to write too.
			runtime.Gosched()
		}
		if len(p.outgoing) == 0 {
			_ = buffer.Flush()
		}
	}
}

type countingWriter struct {
	io.Writer
	count int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	count, err := w.Writer.Write(data)
	w.count += int64(count)
	return count, err
}

// explain tells why the process's output could not be read, once it has ended.
func (p *process) explain(readErr error) error {
	if errors.Is(readErr, jsonlines.ErrTooLong) {
		return fmt.Errorf("the program's output: %w", readErr)
	}
	p.awaitExit()
	written := <-p.written
	left, _ := io.Copy(io.Discard, p.inputEnd) // It fails only after a kill, which has its own error.
	return &endedError{state: p.command.ProcessState, stderr: p.stderr.lastWords(), consumed: written - left}
}

// awaitExit closes the process's input, and kills it unless it then ends in time.
func (p *process) awaitExit() {
	closeAll(p.input)
	defer time.AfterFunc(exitGrace, p.kill).Stop()
	<-p.exited
}

func (p *process) stop() {
	p.awaitExit()
	p.kill()
}

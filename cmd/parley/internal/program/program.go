// Package program runs a worker's turns in child processes that speak JSON lines, as
// docs/any-language.md describes. It knows no broker, so it also serves [worker.Rerun].
package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// ErrCannotStart marks a failure that is not the message's: the program could not be run, or it
// ended before it had read any of its input.
var ErrCannotStart = errors.New("the program cannot start")

// Config describes a program.
type Config struct {
	// Command is the program and its arguments. No shell reads it.
	Command []string
	// Ends and Errors pass it parley/end and parley/error. Otherwise those fare as under a
	// [worker.Worker] that has no function for them.
	Ends, Errors bool
	// Idle is how long a process is kept without work.
	Idle time.Duration
	// Stderr gets each line that a process writes to its standard error, from any goroutine.
	Stderr func(line string)
}

// Program is a [worker.Handler] that has a process for each turn that runs at the same time.
type Program struct {
	pool *worker.Pool
}

// New starts no process yet. It fails if there is no such program.
func New(config Config) (*Program, error) {
	if _, err := exec.LookPath(config.Command[0]); err != nil {
		return nil, fmt.Errorf("%w: %w%s", ErrCannotStart, err, howToRun(config.Command[0]))
	}
	return &Program{worker.OnDemand(config.Idle, func(context.Context) (worker.Reader, error) { return newReader(&config), nil })}, nil
}

// howToRun returns advice for a file that is there, but was not taken for a program.
func howToRun(name string) string {
	if info, err := os.Stat(name); err != nil || info.IsDir() {
		return ""
	}
	if filepath.Base(name) == name {
		name = "." + string(filepath.Separator) + name
	}
	if _, err := exec.LookPath(name); err != nil {
		return "; put its interpreter first, or make it executable and write " + name
	}
	return "; write " + name + " for the file in this directory"
}

// Handle runs a turn.
func (p *Program) Handle(ctx context.Context, tx *worker.Tx) error {
	err := p.pool.Handle(ctx, tx)
	if errors.Is(err, worker.ErrUnhandled) {
		return fmt.Errorf("%w; pass --errors if the program handles them", err)
	}
	return err
}

// Close ends the processes. Call it when no turn is running.
func (p *Program) Close() error { return p.pool.Close() }

// opaque takes the place of a group's state, which only the program decodes.
type opaque struct{}

func (*opaque) UnmarshalJSON([]byte) error { return nil }

// reader has at most one process, which it starts when a message needs it.
type reader struct {
	*worker.Worker[opaque]
	config  *Config
	process *process
}

func newReader(config *Config) *reader {
	r := &reader{Worker: worker.New[opaque](), config: config}
	r.OnOther(r.take)
	if config.Ends {
		r.OnEnd(r.take)
	}
	if config.Errors {
		r.OnMessage(messages.TypeError, r.take)
	}
	return r
}

func (r *reader) take(ctx context.Context, t *worker.Turn[opaque]) error {
	for {
		fresh := r.process == nil
		if fresh {
			var err error
			if r.process, err = start(r.config); err != nil {
				return fmt.Errorf("%w: %w", ErrCannotStart, err)
			}
		}
		verdict, err := r.process.converse(ctx, t.Tx, t.Message)
		if err == nil {
			return verdict.apply(t.Tx)
		}
		// Where it is in its dialog with us is unknown, so it gets no other turn.
		r.process.kill()
		r.process = nil
		ended, _ := errors.AsType[*endedError](err)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("the program did not answer in time, and was killed: %w", context.Cause(ctx))
		case ended == nil || !ended.unread:
			return err
		case fresh:
			return fmt.Errorf("%w: %w", ErrCannotStart, err)
		}
		// It left between turns, as one does that handles a single message.
	}
}

func (r *reader) Close() error {
	if r.process != nil {
		r.process.stop()
	}
	return nil
}

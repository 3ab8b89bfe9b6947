// Package program runs a worker's turns in child processes that speak JSON lines, or posts them to an HTTP
// endpoint, as docs/any-language.md and docs/http.md describe. It knows no broker, so it also serves
// [worker.Rerun].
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
	// URL, in its place, is where each turn is posted, with Token as its bearer token if that is set.
	URL, Token string
	// MustBeUp makes an endpoint that takes no work fail with [ErrCannotStart]. Otherwise its turns are left for later.
	MustBeUp bool
	// Ends and Errors pass it parley/end and parley/error. Otherwise those fare as under a
	// [worker.Worker] that has no function for them.
	Ends, Errors bool
	// MaxProcesses may take turns at once, by default one. As many again may be finishing their last.
	// It also bounds the requests to an endpoint.
	MaxProcesses int
	// TurnTimeout, unless it is 0, is how long a process may take over a message.
	TurnTimeout time.Duration
	// Idle is how long a process is kept without work.
	Idle time.Duration
	// StateTTL, unless it is 0, is that of each set_state that gives none.
	StateTTL messages.Duration
	// Stderr gets each line that a process writes to its standard error, from any goroutine.
	Stderr func(line string)
}

// limitTurn starts the time of a turn.
func (c *Config) limitTurn(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.TurnTimeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, c.TurnTimeout)
}

// Program is a [worker.Handler] that starts processes as its turns need them.
type Program struct {
	typed      *worker.Worker[opaque]
	dispatcher dispatcher
	suspects   suspects
	// endpoint, if set, takes the place of the processes.
	endpoint *endpoint
}

// New starts no process yet. It fails if there is no such program.
func New(config Config) (*Program, error) {
	config.MaxProcesses = max(1, config.MaxProcesses)
	p := &Program{typed: worker.New[opaque](), dispatcher: dispatcher{
		config: &config, load: load{limit: worker.NewReaderLimit(config.MaxProcesses), least: config.MaxProcesses},
	}}
	if config.URL != "" {
		p.endpoint = newEndpoint(&config)
	} else if _, err := exec.LookPath(config.Command[0]); err != nil {
		return nil, fmt.Errorf("%w: %w%s", ErrCannotStart, err, howToRun(config.Command[0]))
	}
	p.typed.OnOther(p.take)
	if config.Ends {
		p.typed.OnEnd(p.take)
	}
	if config.Errors {
		p.typed.OnMessage(messages.TypeError, p.take)
	}
	return p, nil
}

// ReaderLimit follows the number of turns that the processes can take.
func (p *Program) ReaderLimit() *worker.ReaderLimit { return p.dispatcher.load.limit }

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
	p.dispatcher.load.add(1, &tx.Delivery)
	defer p.dispatcher.load.add(-1, &tx.Delivery)
	err := p.typed.Handle(ctx, tx)
	if errors.Is(err, worker.ErrUnhandled) {
		return fmt.Errorf("%w; pass --errors if the program handles them", err)
	}
	return err
}

// Close ends the processes. Call it when no turn is running.
func (p *Program) Close() {
	p.dispatcher.close()
	if p.endpoint != nil {
		p.endpoint.client.CloseIdleConnections()
	}
}

// opaque takes the place of a group's state, which only the program decodes.
type opaque struct{}

func (*opaque) UnmarshalJSON([]byte) error { return nil }

func (p *Program) take(ctx context.Context, t *worker.Turn[opaque]) error {
	if p.endpoint != nil {
		return p.endpoint.take(ctx, t)
	}
	for {
		err := p.try(ctx, t)
		if !errors.Is(err, errExitedBetweenTurns) {
			return err
		}
	}
}

// errExitedBetweenTurns is no failure of the message: a program may end after each one that it handles.
var errExitedBetweenTurns = errors.New("the process has left")

// try gives the message to a process.
func (p *Program) try(ctx context.Context, t *worker.Turn[opaque]) error {
	d := &p.dispatcher
	id := t.Message.ID
	suspected := p.suspects.has(id)
	assigned, err := d.place(ctx, suspected)
	if err != nil {
		return err
	}
	// It counts from here, since waiting for a process is not the message's fault.
	ctx, cancel := d.config.limitTurn(ctx)
	defer cancel()
	verdict, err := d.converse(ctx, assigned, t.Tx, t.Message)
	d.release(assigned)
	// The process may have failed for another turn, also for one that it had answered.
	inDoubt := assigned.child.holdsMany.Load() && !suspected
	switch {
	case err == nil && (verdict.failure == nil || ctx.Err() == nil):
		if suspected {
			p.suspects.remove(id)
		}
		return verdict.apply(t.Tx, d.config.StateTTL)
	case ctx.Err() != nil:
		err = fmt.Errorf("the program did not answer in time, and was killed: %w", context.Cause(ctx))
	case !inDoubt:
		err = assigned.explain(err)
	}
	if errors.Is(err, errExitedBetweenTurns) {
		return err
	}
	p.suspects.add(id)
	if !inDoubt {
		return err
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		assigned.child.warn.Do(func() {
			t.Logger().Warn("a process failed; each of its turns runs again alone", "error", messages.ForLog(err))
		})
	}
	return fmt.Errorf("%w: %w", worker.ErrRunAgain, err)
}

// explain takes the failure of a process that held only this turn, and tells apart one that never read it.
func (t *turn) explain(failure error) error {
	ended, _ := errors.AsType[*endedError](failure)
	switch {
	case ended == nil || ended.consumed > t.offset:
		return failure
	case t.number > 1:
		return errExitedBetweenTurns
	}
	unread := *ended
	unread.unread = true
	return fmt.Errorf("%w: %w", ErrCannotStart, &unread)
}

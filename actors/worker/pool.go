package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// ErrBroken tells a [Pool], in the error of a turn, to close the [Reader] and not use it again.
var ErrBroken = errors.New("the reader is broken")

// Reader is a handler that holds something costly, such as a child process or a connection. It is
// given one turn at a time.
type Reader interface {
	Handler
	io.Closer
}

// Pool is a [Handler] whose readers are started on demand. See [OnDemand].
type Pool struct {
	start func(context.Context) (Reader, error)
	idle  time.Duration

	mutex sync.Mutex
	// resting has the last used last. It is used first, so that those not needed stay idle.
	resting []*restingReader
	closed  bool
	closing sync.WaitGroup
	err     error
}

type restingReader struct {
	Reader
	timer *time.Timer
}

// OnDemand returns a handler that starts a reader when a turn finds none free, and closes one that
// has been idle for this long. So their number follows the work, from none to [MaxReaders].
//
// The context given to start is that of the turn, and ends with it. If start fails, the turn does.
// A reader that panics, or returns [ErrBroken], is closed.
func OnDemand(idle time.Duration, start func(context.Context) (Reader, error)) *Pool {
	return &Pool{start: start, idle: idle}
}

// Handle runs a turn on a free reader.
func (p *Pool) Handle(ctx context.Context, tx *Tx) (err error) {
	reader := p.wake()
	if reader == nil {
		reader, err = p.start(ctx)
		if err != nil {
			return fmt.Errorf("start a reader: %w", err)
		}
	}
	usable := false
	defer func() {
		if !usable || !p.rest(reader) {
			p.close(reader)
		}
	}()
	err = reader.Handle(ctx, tx)
	usable = !errors.Is(err, ErrBroken)
	return err
}

// Close closes all readers, and returns the first error that closing one has ever given. Call it
// when the worker has stopped.
func (p *Pool) Close() error {
	p.mutex.Lock()
	p.closed = true
	p.mutex.Unlock()
	for reader := p.wake(); reader != nil; reader = p.wake() {
		p.closing.Go(func() { p.close(reader) })
	}
	p.closing.Wait()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.err
}

func (p *Pool) wake() Reader {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	last := len(p.resting) - 1
	if last < 0 {
		return nil
	}
	woken := p.resting[last]
	p.resting = slices.Delete(p.resting, last, last+1)
	woken.timer.Stop()
	return woken.Reader
}

func (p *Pool) rest(reader Reader) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return false
	}
	resting := &restingReader{Reader: reader}
	resting.timer = time.AfterFunc(p.idle, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if index := slices.Index(p.resting, resting); index >= 0 {
			p.resting = slices.Delete(p.resting, index, index+1)
			p.closing.Go(func() { p.close(reader) })
		}
	})
	p.resting = append(p.resting, resting)
	return true
}

func (p *Pool) close(reader Reader) {
	err := reader.Close()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.err == nil {
		p.err = err
	}
}

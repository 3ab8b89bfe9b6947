package interrupt

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Err is the error of a command that a signal has stopped.
var Err = errors.New("interrupted")

// signalEcho is how long more signals count as the first. timeout(1) sends one to the process, and
// one to its group.
const signalEcho = time.Second

// Watch returns a context that ends when a signal asks for a clean stop, so that every command
// cleans up. A later signal ends the process.
func Watch() (context.Context, context.CancelFunc) {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Asking for it would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		stops = append(stops, syscall.SIGHUP)
	}
	// A write to a closed pipe then fails like any other. Ignoring the signal would pass on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	context.AfterFunc(ctx, func() { time.AfterFunc(signalEcho, stop) })
	return ctx, stop
}

// Check keeps input that a signal has ended from being taken as complete.
func Check(ctx context.Context) error {
	if ctx.Err() != nil {
		return Err
	}
	return nil
}

// Read leaves a read behind on a signal, since one from a terminal cannot be interrupted.
func Read[Content any](ctx context.Context, read func() (Content, error)) (Content, error) {
	var content Content
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return *new(Content), Err
	case err := <-done:
		return content, err
	}
}

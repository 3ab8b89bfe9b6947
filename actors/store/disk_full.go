package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
)

// ErrDiskFull means that the disk, or the user's quota on it, has no room for the job.
var ErrDiskFull = errors.New("the disk is full")

// meansDiskFull goes by the error's text, since the journal's server and the library that copies pass on nothing else.
func meansDiskFull(text string) bool {
	const onWindows = "not enough space on the disk"
	causes := []string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), onWindows}
	return slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(text, cause) })
}

// explainDiskFull names a full disk as the cause of an error, if it is.
func explainDiskFull(err error, folder string) error {
	if err == nil || errors.Is(err, ErrDiskFull) || !meansDiskFull(err.Error()) {
		return err
	}
	return fmt.Errorf("%w at %s: make room and run it again: %w", ErrDiskFull, folder, err)
}

// watchDiskFull returns a log for the journal's server, and a context that ends when that finds the disk
// full. The server only logs it, and answers no more. explain puts that cause in the place of an error.
func watchDiskFull(ctx context.Context) (_ context.Context, log *slog.Logger, explain func(error) error) {
	ctx, cancel := context.WithCancelCause(ctx)
	log = slog.New(diskFullWatch{Handler: slog.DiscardHandler, full: cancel})
	return ctx, log, func(err error) error {
		defer cancel(nil)
		if cause := context.Cause(ctx); cause != nil && meansDiskFull(cause.Error()) {
			return cause
		}
		return err
	}
}

type diskFullWatch struct {
	slog.Handler
	full context.CancelCauseFunc
}

func (w diskFullWatch) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (w diskFullWatch) WithAttrs([]slog.Attr) slog.Handler { return w }

func (w diskFullWatch) Handle(_ context.Context, record slog.Record) error {
	if meansDiskFull(record.Message) {
		w.full(errors.New(record.Message))
	}
	return nil
}

package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
)

// largePayloadWarning is about a setting that the journal's server needs.
const largePayloadWarning = "Maximum payloads over"

// natsLogger passes a server's log to slog. A server reports a failed start only
// by Fatalf, so this is also where that error is caught.
type natsLogger struct {
	log *slog.Logger

	mutex   sync.Mutex
	started bool
	failure error
}

// endStartup returns what kept the server from starting, if anything.
func (l *natsLogger) endStartup() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.started = true
	return l.failure
}

func (l *natsLogger) Fatalf(format string, args ...any) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.started {
		l.Errorf(format, args...)
		return
	}
	l.failure = errors.Join(l.failure, fmt.Errorf(format, args...))
}

func (l *natsLogger) Errorf(format string, args ...any) { l.logf(slog.LevelError, format, args...) }

func (l *natsLogger) Warnf(format string, args ...any) {
	if strings.HasPrefix(format, largePayloadWarning) {
		l.Debugf(format, args...)
		return
	}
	l.logf(slog.LevelWarn, format, args...)
}

func (l *natsLogger) Noticef(format string, args ...any) { l.Debugf(format, args...) }

func (l *natsLogger) Debugf(format string, args ...any) { l.logf(slog.LevelDebug, format, args...) }

// Tracef drops its line, because traces hold message bodies.
func (l *natsLogger) Tracef(string, ...any) {}

func (l *natsLogger) logf(level slog.Level, format string, args ...any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, fmt.Sprintf(format, args...))
	}
}

package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// expectedWarnings are about what Parley's own servers do on purpose, or at every start and stop.
var expectedWarnings = []string{"Maximum payloads over", "Plaintext passwords", "Metalayer blocking snapshot", "Waiting for routing"}

const (
	// routeFailure comes several times a second for as long as a peer is down.
	routeFailure         = "Error trying to connect to route"
	routeFailureInterval = time.Minute
)

// natsLogger passes a server's log to slog. A server reports a failed start only
// by Fatalf, so this is also where that error is caught.
type natsLogger struct {
	log *slog.Logger

	mutex   sync.Mutex
	started bool
	failure error
	// routeFailed is when that was last logged.
	routeFailed atomic.Int64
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

func (l *natsLogger) Errorf(format string, args ...any) {
	level := slog.LevelError
	if strings.HasPrefix(format, routeFailure) {
		level = slog.LevelDebug
		if last, now := l.routeFailed.Load(), time.Now().UnixNano(); now-last > int64(routeFailureInterval) && l.routeFailed.CompareAndSwap(last, now) {
			level = slog.LevelWarn
		}
	}
	l.logf(level, format, args...)
}

func (l *natsLogger) Warnf(format string, args ...any) {
	if slices.ContainsFunc(expectedWarnings, func(start string) bool { return strings.HasPrefix(format, start) }) {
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

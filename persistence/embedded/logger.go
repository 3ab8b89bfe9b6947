package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// expectedWarnings are about what Parley's own servers do on purpose, or at every start and stop.
var expectedWarnings = []string{
	"Maximum payloads over", "Plaintext passwords", "Metalayer blocking snapshot", "Waiting for routing",
	// A node asks for its servers' health all the time, also while they are busy.
	"Falling behind in health check", "Health check OK",
}

// linkFailure comes many times a second for as long as a peer is down or refused. The group that
// matches is the kind of failure.
var linkFailure = regexp.MustCompile(`^(Error trying to connect to route)|rid:\d+ - ([A-Za-z ]*)`)

const linkFailureInterval = time.Minute

// natsLogger passes a server's log to slog. A server reports a failed start only
// by Fatalf, so this is also where that error is caught.
type natsLogger struct {
	log *slog.Logger

	mutex   sync.Mutex
	started bool
	failure error
	// linkFailed tells when each kind of link failure was last logged.
	linkFailed sync.Map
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
	line := fmt.Sprintf(format, args...)
	level := slog.LevelError
	if kind := linkFailure.FindStringSubmatch(line); kind != nil {
		level = slog.LevelDebug
		last, _ := l.linkFailed.Load(kind[1] + kind[2])
		if at, _ := last.(time.Time); time.Since(at) > linkFailureInterval {
			l.linkFailed.Store(kind[1]+kind[2], time.Now())
			level = slog.LevelWarn
		}
	}
	l.logf(level, "%s", line)
}

func (l *natsLogger) Warnf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	level := slog.LevelWarn
	if slices.ContainsFunc(expectedWarnings, func(text string) bool { return strings.Contains(line, text) }) {
		level = slog.LevelDebug
	}
	l.logf(level, "%s", line)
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

package worker

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/parley/parley/messages"
)

// Defaults of the options.
const (
	DefaultMaxReaders  = 64
	DefaultStopTimeout = 10 * time.Second
)

// MinLock is the least for [LockFor]. It leaves time for a renewal to reach the broker.
const MinLock = 10 * time.Millisecond

// Option adjusts how a handler is run.
type Option func(*settings)

type settings struct {
	maxReaders, maxMessages           int
	lockFor, turnTimeout, stopTimeout time.Duration
	listsEndpoints                    bool
	logger                            *slog.Logger
	now                               func() time.Time
	ownClock                          bool
	limit                             *ReaderLimit
	onFailure                         []func(Failure)
	tracer                            Tracer
}

// MaxReaders is how many turns may run at once, by default [DefaultMaxReaders]. Turns that run at
// once share their requests and disk writes, so more readers are faster even for a quick handler.
func MaxReaders(count int) Option { return func(s *settings) { s.maxReaders = count } }

// WithReaderLimit holds the turns that run at once below [MaxReaders], to a number that can change.
func WithReaderLimit(limit *ReaderLimit) Option { return func(s *settings) { s.limit = limit } }

// MaxMessages is how many waiting messages of its group a turn may take in one commit, by default
// one. If one of them fails, those before it are run again and committed without it. Under a
// rate, a turn takes one.
func MaxMessages(count int) Option { return func(s *settings) { s.maxMessages = count } }

// LockFor is how long a group stays locked after its worker has died in a turn, by default
// [messages.DefaultLock]. It does not limit a turn, whose lock is renewed.
func LockFor(span time.Duration) Option { return func(s *settings) { s.lockFor = span } }

// TurnTimeout cancels a handler's context after this long. By default there is no limit.
func TurnTimeout(span time.Duration) Option { return func(s *settings) { s.turnTimeout = span } }

// StopTimeout is how long running turns may go on once the worker is told to stop, by default
// [DefaultStopTimeout]. Then their contexts are cancelled, and those that fail count no attempt.
func StopTimeout(span time.Duration) Option { return func(s *settings) { s.stopTimeout = span } }

// WithEndpoints has every delivery list all of its group's endpoints, in [Tx.Delivery]. [Tx.Origin] and
// the like do not need it.
func WithEndpoints() Option { return func(s *settings) { s.listsEndpoints = true } }

// WithLogger sets where failed turns, lost locks and outages are told, by default [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// OnFailure adds a function that is told of each failed turn, before its rollback. Many readers may
// call it at once.
func OnFailure(notify func(Failure)) Option {
	return func(s *settings) { s.onFailure = append(s.onFailure, notify) }
}

// WithClock sets the source of [Tx.Now], by default [time.Now] or, on a fork, the fork's clock. Locks
// are renewed in real time.
func WithClock(now func() time.Time) Option {
	return func(s *settings) {
		s.now = now
		s.ownClock = true
	}
}

func newSettings(options []Option) (settings, error) {
	s := settings{
		maxReaders: DefaultMaxReaders, maxMessages: 1, lockFor: time.Duration(messages.DefaultLock),
		stopTimeout: DefaultStopTimeout, logger: slog.Default(), now: time.Now,
	}
	for _, option := range options {
		option(&s)
	}
	hasNilHook := slices.ContainsFunc(s.onFailure, func(hook func(Failure)) bool { return hook == nil })
	if s.logger == nil || s.now == nil || hasNilHook {
		return s, errors.New("WithLogger, WithClock and OnFailure do not take nil")
	}
	if s.limit == nil {
		s.limit = NewReaderLimit(s.maxReaders)
	}
	longest := time.Duration(messages.MaxDuration)
	return s, errors.Join(
		within("MaxReaders", s.maxReaders, 1, messages.MaxTransactions),
		within("MaxMessages", s.maxMessages, 1, messages.MaxHeld),
		within("LockFor", s.lockFor, MinLock, time.Duration(messages.MaxLock)),
		within("TurnTimeout", s.turnTimeout, 0, longest),
		within("StopTimeout", s.stopTimeout, 0, longest))
}

func within[Number int | time.Duration](option string, value, least, most Number) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v; it must be from %v to %v", option, value, least, most)
	}
	return nil
}

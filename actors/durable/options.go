package durable

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Defaults of [Backoff].
const (
	DefaultFirstDelay   = time.Second
	DefaultLongestDelay = time.Minute
)

// Option adjusts a step, an undo or a call.
type Option func(*settings)

type settings struct {
	attempts                 int
	firstDelay, longestDelay time.Duration
	timeout                  time.Duration
	digest                   string
	hasInput                 bool
	dialog                   []client.OpOption
	err                      error
}

// Attempts is how often a step or an undo is tried before it fails. By default there is no limit.
func Attempts(count int) Option {
	return func(s *settings) {
		s.attempts = count
		s.require(count >= 1, "Attempts must be 1 or more")
	}
}

// Backoff sets the delay after a first failure, which doubles with each further one up to the longest. By
// default they are [DefaultFirstDelay] and [DefaultLongestDelay].
func Backoff(first, longest time.Duration) Option {
	return func(s *settings) {
		s.firstDelay = first
		s.longestDelay = longest
		s.require(first > 0 && first <= longest, "Backoff needs a first delay above 0, and a longest that is no less")
	}
}

// Timeout cancels the context of each attempt after this long. A call that has no answer by then fails, and
// is cancelled. By default there is no limit.
func Timeout(span time.Duration) Option {
	return func(s *settings) {
		s.timeout = span
		s.require(span > 0, "Timeout must be above 0")
	}
}

// Input names what a step depends on. A digest of its JSON is recorded, and code that later gives the step
// another input is in conflict. A call's input is by default its target, its message and the type of its answer.
// With nil, nothing is compared.
func Input(value any) Option {
	return func(s *settings) {
		s.hasInput = true
		s.digest = ""
		if value == nil {
			return
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("encode its Input: %w", messages.Private(err)))
		}
		s.digest = digest(encoded)
	}
}

// Dialog passes [client.ToGroup], [client.Contract] or [client.Lifetime] to a call's dialog.
func Dialog(options ...client.OpOption) Option {
	return func(s *settings) { s.dialog = append(s.dialog, options...) }
}

// defaults is shared by the steps that have no options.
var defaults = settings{firstDelay: DefaultFirstDelay, longestDelay: DefaultLongestDelay}

func settingsOf(options []Option) *settings {
	if len(options) == 0 {
		return &defaults
	}
	chosen := defaults
	for _, option := range options {
		option(&chosen)
	}
	return &chosen
}

func (s *settings) require(holds bool, rule string) {
	if !holds && s.err == nil {
		s.err = messages.BadRequest.Errorf("%s", rule)
	}
}

// delayAfter returns the backoff after so many failures.
func (s *settings) delayAfter(failures int) time.Duration {
	delay := s.firstDelay
	for ; failures > 1 && delay < s.longestDelay; failures-- {
		delay += min(delay, s.longestDelay-delay)
	}
	return delay
}

// digest finds changes that were made by mistake, so it can be short.
func digest(parts ...[]byte) string {
	hash := fnv.New64a()
	for _, part := range parts {
		// A hash takes every write.
		_, _ = hash.Write(part)
		_, _ = hash.Write([]byte{0})
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// bounded returns the nearest span that a timer takes.
func bounded(span time.Duration) time.Duration {
	return min(max(0, span), time.Duration(messages.MaxDuration))
}

package pattern

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/parley/parley/messages"
)

// lookInterval is how many characters a linear match reads between two looks at the clock.
const lookInterval = 1024

// Meter bounds the time of many matches together. It counts the time that they had a processor, so
// a machine that is loaded or paused gives the same answers as an idle one.
type Meter struct {
	granted     time.Duration
	threadStart time.Duration
	// elapsed is the time inside matches, by the ordinary clock, which is cheaper to read.
	elapsed time.Duration
	// err is why a match got no answer. No later one does either.
	err error
}

// Start ties the goroutine to its thread, until it calls [Meter.Stop].
func Start(granted time.Duration) *Meter {
	runtime.LockOSThread()
	return &Meter{granted: granted, threadStart: threadTime()}
}

// Stop returns the time that was used. After an error, no result of [Meter.Match] means anything.
func (m *Meter) Stop() (time.Duration, error) {
	defer runtime.UnlockOSThread()
	return m.used(0), m.err
}

// used takes the lesser of two overestimates: one clock counts waiting for a processor, the other
// the work between matches. Ongoing is the time of a match that has not ended.
func (m *Meter) used(ongoing time.Duration) time.Duration {
	return min(m.elapsed+ongoing, threadTime()-m.threadStart)
}

// hasTime reports whether p may go on, and records why not.
func (m *Meter) hasTime(p *Pattern, ongoing time.Duration) bool {
	if m.err == nil && m.elapsed+ongoing >= m.granted && m.used(ongoing) >= m.granted {
		m.err = p.tooCostly("too long")
	}
	return m.err == nil
}

// Match reports whether p matches anywhere in text.
func (m *Meter) Match(p *Pattern, text string) bool {
	if !m.hasTime(p, 0) {
		return false
	}
	if p.backtracking != nil {
		return m.backtrack(p, text)
	}
	start := time.Now()
	var matched bool
	if len(text) <= lookInterval {
		matched = p.linear.MatchString(text)
	} else {
		goOn := func() bool { return m.hasTime(p, time.Since(start)) }
		matched = p.linear.MatchReader(&stoppableText{text: strings.NewReader(text), goOn: goOn})
	}
	m.elapsed += time.Since(start)
	return matched
}

// backtrack tries again, for twice as long, when the engine's timeout has passed while others had
// the processor.
func (m *Meter) backtrack(p *Pattern, text string) bool {
	for timeout := max(m.granted-m.elapsed, messages.BasePatternTime); m.hasTime(p, 0); timeout *= 2 {
		p.backtracking.MatchTimeout = timeout
		start := time.Now()
		matched, err := p.backtracking.MatchString(text)
		m.elapsed += time.Since(start)
		if err == nil {
			return matched
		}
		if !errors.Is(err, regexp2.ErrMatchTimeout) {
			m.err = p.tooCostly("too much memory")
		}
	}
	return false
}

func (p *Pattern) tooCostly(cost string) error {
	return fmt.Errorf("matching it against the pattern %s takes %s; simplify the pattern, or send less at once",
		messages.Quote(p.source), cost)
}

// stoppableText ends early when told to, which is the only way to stop Go's regexp.
type stoppableText struct {
	text  *strings.Reader
	goOn  func() bool
	runes int
}

func (t *stoppableText) ReadRune() (rune, int, error) {
	t.runes++
	if t.runes%lookInterval == 0 && !t.goOn() {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}

package display

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/parley/parley/messages"
)

// Plain makes users' text safe for a terminal. It escapes, as JSON does, whatever could move the
// cursor, start a line or reorder the text, so JSON stays valid and keeps its meaning.
func Plain(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// OneLine spells joined errors on one line.
func OneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// Counted gives "1 key" or "2 keys".
func Counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// Moment spells a time, or nothing for none.
func Moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

// Instant spells a time to the millisecond, in a fixed width.
func Instant(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }

// Waited spells the age of the oldest of depth messages, or nothing if there are none.
func Waited(depth int, oldest messages.Duration) string {
	if depth == 0 {
		return ""
	}
	return time.Duration(oldest).Round(time.Second).String()
}

// Step is a line of advice: what it achieves, and the command.
func Step(purpose, command string) string { return fmt.Sprintf("  %-16s %s", purpose+":", command) }

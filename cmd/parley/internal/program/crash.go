package program

import (
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

const (
	causeBytes = 512
	// restBytes leaves room in a rollback's reason for the exit status and the cause.
	restBytes = messages.MaxReasonBytes - causeBytes - 256
)

var (
	goPanic   = regexp.MustCompile(`^(panic|fatal error): `)
	goroutine = regexp.MustCompile(`^goroutine \d+ `)
	traceback = regexp.MustCompile(`^Traceback \(most recent call last\):`)
	// thrown and frame are the head and the body of a stack trace from Node, Java or .NET.
	thrown = regexp.MustCompile(`^(Uncaught )?[\w.$]*(Error|Exception)\b`)
	frame  = regexp.MustCompile(`^\s+at `)
	// aside is a line that runtimes write around an error, and that does not name it.
	aside = regexp.MustCompile(`^(\s|$|[\]}]$|Node\.js v\d|\(Use .node |note: run with |exit status \d+$)`)
)

// splitCause takes the line that names the error out of a crashed program's standard error. Both
// parts are cut to fit in a reason.
func splitCause(stderr string) (cause, rest string) {
	lines := strings.Split(strings.ReplaceAll(stderr, "\r\n", "\n"), "\n")
	at := findCause(lines)
	cause = messages.Clip(strings.TrimSpace(lines[at]), causeBytes)
	rest = strings.Trim(strings.Join(slices.Delete(lines, at, at+1), "\n"), "\n")
	return cause, strings.ToValidUTF8(rest[max(0, len(rest)-restBytes):], "")
}

// findCause goes by the last stack trace, or else takes the last line that says something.
func findCause(lines []string) int {
	says := func(line string) bool { return !aside.MatchString(line) }
	for i, line := range slices.Backward(lines) {
		found := -1
		switch {
		case goroutine.MatchString(line):
			found = lastIndex(lines[:i], goPanic.MatchString)
		case frame.MatchString(line):
			found = lastIndex(lines[:i], thrown.MatchString)
		case traceback.MatchString(line):
			if next := slices.IndexFunc(lines[i+1:], says); next >= 0 {
				found = i + 1 + next
			}
		default:
			continue
		}
		if found >= 0 {
			return found
		}
		break
	}
	if found := lastIndex(lines, says); found >= 0 {
		return found
	}
	return len(lines) - 1
}

func lastIndex(lines []string, matches func(string) bool) int {
	for i, line := range slices.Backward(lines) {
		if matches(line) {
			return i
		}
	}
	return -1
}

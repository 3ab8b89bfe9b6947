package worker

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/parley/parley/messages"
)

// panicLine finds the line number in the first line of a [PanicError].
var panicLine = regexp.MustCompile(`(panic: .*, at .+\.go):\d+$`)

// PanicError is the error of a turn whose handler panicked. The first line of its text has the
// value and the place in the program's own code; the stack follows.
type PanicError struct {
	Value any
	// Stack leaves out the frames of the runtime and of this package.
	Stack []byte

	place string
}

func (e *PanicError) Error() string { return e.describe(fmt.Sprint(e.Value)) }

// Redacted is for [messages.ForLog]. It gives only the type of the value, which may be or quote a body.
func (e *PanicError) Redacted() string {
	return e.describe(fmt.Sprintf("%T %s", e.Value, messages.Withheld))
}

func (e *PanicError) describe(value string) string {
	first, rest, _ := strings.Cut(fmt.Sprintf("panic: %s\n%s", value, e.Stack), "\n")
	if e.place != "" {
		first += ", at " + e.place
	}
	return strings.TrimSpace(first + "\n" + rest)
}

// Recover turns a panic into a [PanicError]. The worker does that for its handlers; one that works
// on another goroutine has to defer it there.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = describePanic(value)
	}
}

func describePanic(value any) *PanicError {
	const maxFrames = 100
	callers := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	failure := &PanicError{Value: value}
	var innermost string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if hasAnyPrefix(frame.Function, "runtime.", "internal/runtime/", reflect.TypeFor[Tx]().PkgPath()+".") {
			continue
		}
		failure.Stack = fmt.Appendf(failure.Stack, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
		place := fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		innermost = cmp.Or(innermost, place)
		if failure.place == "" && inMainModule(frame.Function) {
			failure.place = place
		}
	}
	failure.place = cmp.Or(failure.place, innermost)
	return failure
}

var buildInfo = sync.OnceValues(debug.ReadBuildInfo)

// inMainModule tells the program's own functions from those of the libraries that it calls.
func inMainModule(function string) bool {
	if strings.HasPrefix(function, "main.") {
		return true
	}
	build, ok := buildInfo()
	return ok && hasAnyPrefix(function, build.Main.Path+".", build.Main.Path+"/", build.Main.Path+"_test.")
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

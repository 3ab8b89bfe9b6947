// Package pattern matches the regular expressions of JSON Schema, which are ECMA-262's, within a
// bound on processor time.
//
// A pattern runs on Go's regexp where that can express it, since its time is linear in the text.
// Only lookarounds, backreferences and the like need the backtracking engine.
package pattern

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"

	"github.com/parley/parley/messages"
)

// stackSlotBytes is the size of what the backtracking engine counts its stack in.
const stackSlotBytes = 8

// Pattern is compiled for one of two engines. One goroutine at a time may match it.
type Pattern struct {
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// CompileRE2 reads a pattern as Go does.
func CompileRE2(source string) (*Pattern, error) {
	linear, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	return &Pattern{source: source, linear: linear}, nil
}

// Compile reads a pattern as JavaScript does with the flag u. It also takes the syntax that RE2
// adds, such as (?i) and [[:alpha:]], which pydantic passes on from its own engine.
func Compile(source string) (*Pattern, error) {
	if respelled, ok := respellForRE2(source); ok {
		if linear, err := regexp.Compile(respelled); err == nil {
			return &Pattern{source: source, linear: linear}, nil
		}
	}
	if limit := messages.MaxBacktrackingPatternBytes; len(source) > limit {
		return nil, fmt.Errorf("it is not valid in RE2, and any other pattern is at most %d bytes long", limit)
	}
	stack := regexp2.OptionMaxBacktrackingStackSize(messages.MaxBacktrackingBytes / stackSlotBytes)
	backtracking, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode, stack)
	if err == nil {
		return &Pattern{source: source, backtracking: backtracking}, nil
	}
	// A schema carries no flags, and zod passes on what was written without u, such as \- or \_.
	if !letterWithoutU.MatchString(source) {
		backtracking, err = regexp2.Compile(source, regexp2.ECMAScript, stack)
	}
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		// The library's own wording repeats the pattern.
		return nil, fmt.Errorf(string(mistake.Code), mistake.Args...)
	}
	if err != nil {
		return nil, err
	}
	return &Pattern{source: source, backtracking: backtracking}, nil
}

// letterWithoutU finds an escape such as \p{L} or \Z, which without u would be a mere letter. Nobody means that.
var letterWithoutU = regexp.MustCompile(`(^|[^\\])(\\\\)*\\([pPAzZ]|u\{)`)

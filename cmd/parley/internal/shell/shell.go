package shell

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/display"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:,@+-]+$`)

// NeedsQuotes reports whether a shell might split or expand a word.
func NeedsQuotes(word string) bool { return !plainWord.MatchString(word) }

// Word quotes text so that a shell passes it on unchanged.
func Word(text string) string {
	switch {
	case !NeedsQuotes(text):
		return text
	case display.Plain(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Control characters must not reach the terminal, and only this form of quotes has escapes.
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.ContainsRune(`'\!`, rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// Flag spells a flag with a user's text as its value.
func Flag(name, value string) string {
	if strings.HasPrefix(value, "-") {
		return name + "=" + Word(value)
	}
	return name + " " + Word(value)
}

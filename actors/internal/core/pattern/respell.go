package pattern

import (
	"regexp"
	"strings"
)

// These are parts of a class. Each starts and ends with a class escape, so that a hyphen beside it
// makes no range.
const (
	space    = `\s\v\x{FEFF}\p{Z}`
	notSpace = `\d\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
		`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}\d`
)

// What both dialects can spell and read differently, each with ECMA-262's meaning in RE2's syntax.
var (
	inClass      = map[string]string{`\s`: space, `\S`: notSpace}
	outsideClass = map[string]string{
		`\s`:  `[` + space + `]`,
		`\S`:  `[^` + space + `]`,
		`.`:   `[^\n\r\x{2028}\x{2029}]`,
		`[]`:  `[^\s\S]`,
		`[^]`: `[\s\S]`,
	}
)

var (
	// token is an escape, a whole class, the start of a group with flags, a count such as {01}, or a character.
	token = regexp.MustCompile(
		`(?s)\\.|\[\^?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]?|\(\?[imsU-]+[:)]|\{(?:\d+,)?0\d|.`)
	classToken = regexp.MustCompile(`(?s)\\.`)
)

// respellForRE2 gives a pattern its ECMA-262 meaning in RE2, unless RE2 would misread it. The result
// need not compile. A pattern that is plainly written for RE2 stays as it is.
func respellForRE2(source string) (respelled string, ok bool) {
	var out strings.Builder
	emptyClass := false
	ok = true
	for _, text := range token.FindAllString(source, -1) {
		switch {
		case text == `\Q`, strings.HasPrefix(text, "(?"):
			return source, true
		case text == "]" && emptyClass:
			// In [^]a], the first ] is meant as a member.
			return source, true
		case outsideClass[text] != "":
			emptyClass = emptyClass || text[0] == '['
			text = outsideClass[text]
		case text[0] == '[':
			text = classToken.ReplaceAllStringFunc(text, respellInClass)
		case isBackreference(text), len(text) > 1 && text[0] == '{':
			// RE2 takes \12 for octal, and {01} for text.
			ok = false
		}
		out.WriteString(text)
	}
	return out.String(), ok
}

func respellInClass(escape string) string {
	if respelled, differs := inClass[escape]; differs {
		return respelled
	}
	return escape
}

func isBackreference(text string) bool {
	return len(text) == 2 && text[0] == '\\' && '1' <= text[1] && text[1] <= '9'
}

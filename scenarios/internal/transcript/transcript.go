// Package transcript plays a text of requests against a real broker, and writes in what came back.
//
// A step starts at the margin and goes on over indented lines. The lines after it that start with
// "<" are all that the broker sent because of it. Lines that start with "#" are comments. Subjects
// leave out "parley.main.", {{ab*3}} stands for ababab, and {{0xff}} for that byte. {{a}} and {{b}}
// stand for the random parts of message ids. The steps are:
//
//	> SUBJECT PAYLOAD            a request, which must be answered at once
//	wait CALLER SUBJECT PAYLOAD  a request whose reply is shown, as "CALLER:", when it comes
//	publish SUBJECT PAYLOAD      a message with no reply subject
//	reply-to TO SUBJECT PAYLOAD  a message whose reply subject is TO, in full, which is then watched
//	header NAME: VALUE           a header for the next of those four
//	disconnect CALLER            the caller no longer listens for its reply
//	watch SUBJECT                show from now on what is published there; wildcards work
//	advance DURATION             move the clock, which starts at 2030-01-01T00:00:00Z
//	set-back DURATION            move the clock back
//	restart [DURATION]           stop the broker, let that much time pass, and start it
//
// Unasked, it checks that a refusal has its headers and changes nothing, and, before each restart
// and at the end, that the journal rebuilds the live state.
package transcript

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/parley/parley/scenarios/internal/rig"
)

// Play runs a transcript on a new broker in dir, and returns it with the replies that it got.
func Play(ctx context.Context, dir, text string, cache rig.Cache, encoding Encoding) (_ string, err error) {
	s, err := newStage(ctx, dir, cache)
	if err != nil {
		return "", err
	}
	s.encoding = encoding
	defer func() { err = errors.Join(err, s.stop(ctx)) }()
	if encoding == HTTP {
		s.http, err = startHTTPLeg()
		if err != nil {
			return "", err
		}
		defer s.http.stop()
	}

	var played strings.Builder
	for _, part := range split(text) {
		played.WriteString(part.text)
		if !part.isStep {
			continue
		}
		shown, err := s.play(ctx, part.text)
		if err != nil {
			return "", fmt.Errorf("line %d: %w", part.line, err)
		}
		for line := range strings.Lines(shown) {
			played.WriteString("< " + line)
		}
	}
	return played.String(), nil
}

// part is a step with its indented lines, or one line of comment or space.
type part struct {
	line   int
	text   string
	isStep bool
}

// split leaves out the expected replies.
func split(text string) []part {
	var parts []part
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		switch {
		case strings.HasPrefix(line, "<"):
		case strings.HasPrefix(line, " ") && len(parts) > 0 && parts[len(parts)-1].isStep:
			parts[len(parts)-1].text += line + "\n"
		default:
			parts = append(parts, part{line: i + 1, text: line + "\n", isStep: line != "" && line[0] != '#'})
		}
	}
	return parts
}

func firstWord(text string) (word, rest string) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/cmd/parley/internal/jsonlines"
	"github.com/parley/parley/messages"
)

// standardInput stands in place of a file or a value.
const standardInput = "-"

// nonEmpty is a flag or argument whose absence has a meaning, such as any group. An empty one, as
// from a shell variable that was never set, must not get that meaning.
type nonEmpty string

func (n *nonEmpty) UnmarshalText(text []byte) error {
	if *n = nonEmpty(text); len(text) == 0 {
		return errEmpty
	}
	return nil
}

var errEmpty = errors.New("must not be empty")

// refuseEmptyFlags does the same for flags that cannot be [nonEmpty], since their variable or
// default may be empty.
func refuseEmptyFlags(parsed *kong.Context) error {
	for _, given := range parsed.Path {
		if flag := given.Flag; flag != nil && !given.Resolved && slices.Contains([]string{"server", "context", "journal", "status"}, flag.Name) && flag.Target.IsZero() {
			return fmt.Errorf("--%s: %w", flag.Name, errEmpty)
		}
	}
	return nil
}

// fixedTime is a moment, with its offset from UTC.
type fixedTime time.Time

func (t *fixedTime) UnmarshalText(text []byte) error {
	if (*time.Time)(t).UnmarshalText(text) != nil {
		const rule = "%s is not an RFC 3339 time, such as 2030-03-01T09:00:00+01:00 or 2030-03-01T08:00:00Z"
		return fmt.Errorf(rule, messages.Quote(string(text)))
	}
	return nil
}

func inputName(path string) string {
	if path == standardInput {
		return "<stdin>"
	}
	return path
}

// interruptibly leaves a read behind on a signal, since one from a terminal cannot be interrupted.
func interruptibly[Content any](ctx context.Context, read func() (Content, error)) (Content, error) {
	var content Content
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return *new(Content), errInterrupted
	case err := <-done:
		return content, err
	}
}

// readInput returns the content of a file or of standard input.
func readInput(ctx context.Context, path string) ([]byte, error) {
	return interruptibly(ctx, func() (content []byte, err error) {
		file := os.Stdin
		if path != standardInput {
			if file, err = os.Open(path); err != nil { //nolint:gosec // The user chooses the path.
				return nil, err
			}
		}
		content, err = io.ReadAll(io.LimitReader(file, jsonlines.MaxLineBytes+1))
		if err = errors.Join(err, file.Close()); err == nil && len(content) > jsonlines.MaxLineBytes {
			return nil, messages.TooLarge.Errorf("%s is over %d bytes long, more than a request can hold", inputName(path), jsonlines.MaxLineBytes)
		}
		return content, err
	})
}

// readArgument returns a body or value that is given as it is, or as - for standard input.
func readArgument(ctx context.Context, argument string) ([]byte, error) {
	if argument == standardInput {
		return readInput(ctx, standardInput)
	}
	return []byte(argument), nil
}

// toJSON returns the JSON value in content, as editors save it.
func toJSON(content []byte) (messages.JSON, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	decoded = bytes.TrimSpace(decoded)
	if refusal := messages.CheckJSON(decoded); refusal != nil {
		return decoded, refusal
	}
	return decoded, nil
}

// toBody gives content the form that it has: JSON, else text, else bytes. What starts like a JSON
// object or list and is not one is refused, since that is nearly always a slip in quoting.
func toBody(content []byte, asText bool) (messages.Body, error) {
	if !asText {
		decoded, err := toJSON(content)
		if err == nil {
			return messages.Body{JSON: decoded}, nil
		}
		if bytes.IndexAny(decoded, "{[") == 0 {
			return messages.Body{}, fmt.Errorf("%w; correct it, or pass --text if it is not meant as JSON", err)
		}
	}
	switch {
	case utf8.Valid(content):
		return messages.Body{Text: new(string(content))}, nil
	case asText:
		return messages.Body{}, errors.New("--text needs UTF-8, and the input is not")
	default:
		return messages.Body{Binary: content}, nil
	}
}

// messageFlags describe a message, for every command that sends one.
type messageFlags struct {
	Body   *string           `arg:"" optional:"" help:"JSON, or else text or bytes; - reads standard input."`
	Type   nonEmpty          `placeholder:"TYPE" predictor:"type" help:"Message type (default: the only one that the contract allows)."`
	Header map[string]string `short:"H" mapsep:"none" placeholder:"NAME=VALUE" help:"A header; may be repeated."`
	Form   formFlags         `embed:""`
}

// formFlags decide the form of a body.
type formFlags struct {
	Text   bool `xor:"form" help:"Send the body as text, whatever it looks like."`
	Binary bool `xor:"form" help:"Send the body as bytes, whatever it looks like."`
}

// read returns a body that is given as it is, or as - for standard input.
func (f formFlags) read(ctx context.Context, argument string) (messages.Body, error) {
	content, err := readArgument(ctx, argument)
	if err != nil || f.Binary {
		return messages.Body{Binary: content}, err
	}
	return toBody(content, f.Text)
}

func (m *messageFlags) given() bool { return m.Body != nil || m.Type != "" || m.Header != nil }

// fill returns op with the message in it.
func (m *messageFlags) fill(ctx context.Context, op messages.Op) (messages.Op, error) {
	op.Type, op.Headers = string(m.Type), m.Header
	if m.Body == nil {
		return op, nil
	}
	var err error
	op.Body, err = m.Form.read(ctx, *m.Body)
	return op, err
}

// readDuration refuses a minus sign, which the type itself lets pass for the sake of delays on the wire.
func readDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	span, err := messages.ParseDuration(text)
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.ValueOf(&span))
	} else {
		target.SetInt(int64(span))
	}
	return err
}

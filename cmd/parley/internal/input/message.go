package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/parley/parley/messages"
)

// MessageFlags describe a message, for every command that sends one.
type MessageFlags struct {
	Body   *string           `arg:"" optional:"" help:"JSON, or else text or bytes; - reads standard input."`
	Type   NonEmpty          `placeholder:"TYPE" predictor:"type" help:"Message type (default: the only one that the contract allows)."`
	Header map[string]string `short:"H" mapsep:"none" placeholder:"NAME=VALUE" help:"A header; may be repeated."`
	Form   FormFlags         `embed:""`
}

// Given reports whether the command line has any part of a message.
func (m *MessageFlags) Given() bool { return m.Body != nil || m.Type != "" || m.Header != nil }

// Fill returns op with the message in it.
func (m *MessageFlags) Fill(ctx context.Context, op messages.Op) (messages.Op, error) {
	op.Type = string(m.Type)
	op.Headers = m.Header
	if m.Body == nil {
		return op, nil
	}
	var err error
	op.Body, err = m.Form.Read(ctx, *m.Body)
	return op, err
}

// FormFlags decide the form of a body.
type FormFlags struct {
	Text   bool `xor:"form" help:"Send the body as text, whatever it looks like."`
	Binary bool `xor:"form" help:"Send the body as bytes, whatever it looks like."`
}

// Read returns a body that is given as it is, or as - for standard input.
func (f FormFlags) Read(ctx context.Context, argument string) (messages.Body, error) {
	content, err := ReadArgument(ctx, argument)
	if err != nil || f.Binary {
		return messages.Body{Binary: content}, err
	}
	return ToBody(content, f.Text)
}

// ToBody gives content the form that it has: JSON, else text, else bytes. What starts like a JSON
// object or list and is not one is refused, since that is nearly always a slip in quoting.
func ToBody(content []byte, asText bool) (messages.Body, error) {
	if !asText {
		decoded, err := ToJSON(content)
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

// EndingFlags say how a side ends.
type EndingFlags struct {
	Error   *string `and:"error" placeholder:"TEXT" help:"End with an error that has this description."`
	Code    *int64  `and:"error" placeholder:"N" help:"The error's code, above 0."`
	Discard bool    `help:"Drop unread messages, which otherwise become dead letters."`
	Cleanup bool    `help:"Remove this side and tell nobody."`
}

// Fault returns the error to end with, or nil for a plain end.
func (f *EndingFlags) Fault() *messages.DialogError {
	if f.Error == nil {
		return nil
	}
	return &messages.DialogError{Code: *f.Code, Description: *f.Error}
}

package messages

import (
	"errors"
	"strings"
)

// Private marks an error whose text may quote a body or a value. See [ForLog].
func Private(err error) error { return privateError{err} }

type privateError struct{ error }

func (e privateError) Unwrap() error { return e.error }

// ForLog returns an error's text without the part that may quote a body or a value.
func ForLog(err error) string {
	const withheld = "(details are kept out of the log)"
	text := err.Error()
	if private, ok := errors.AsType[privateError](err); ok {
		return strings.Replace(text, private.Error(), withheld, 1)
	}
	if refusal, ok := errors.AsType[*Error](err); ok && (refusal.Code == InvalidBody || refusal.Code == StateFailed) {
		return strings.Replace(text, refusal.Message, withheld, 1)
	}
	return text
}

package input

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/messages"
)

// NonEmpty is a flag or argument whose absence has a meaning, such as any group. An empty one, as
// from a shell variable that was never set, must not get that meaning.
type NonEmpty string

// UnmarshalText refuses empty text.
func (n *NonEmpty) UnmarshalText(text []byte) error {
	*n = NonEmpty(text)
	if len(text) == 0 {
		return errEmpty
	}
	return nil
}

var errEmpty = errors.New("must not be empty")

// RefuseEmptyFlags does the same for flags that cannot be [NonEmpty], since their variable or
// default may be empty.
func RefuseEmptyFlags(parsed *kong.Context) error {
	neverEmpty := []string{"server", "context", "journal", "status"}
	for _, given := range parsed.Path {
		flag := given.Flag
		if flag != nil && !given.Resolved && slices.Contains(neverEmpty, flag.Name) && flag.Target.IsZero() {
			return fmt.Errorf("--%s: %w", flag.Name, errEmpty)
		}
	}
	return nil
}

// FixedTime is a moment, with its offset from UTC.
type FixedTime time.Time

// UnmarshalText reads an RFC 3339 time.
func (t *FixedTime) UnmarshalText(text []byte) error {
	if (*time.Time)(t).UnmarshalText(text) != nil {
		const rule = "%s is not an RFC 3339 time, such as 2030-03-01T09:00:00+01:00 or 2030-03-01T08:00:00Z"
		return fmt.Errorf(rule, messages.Quote(string(text)))
	}
	return nil
}

// ReadDuration refuses a minus sign, which the type itself lets pass for the sake of delays on the wire.
func ReadDuration(ctx *kong.DecodeContext, target reflect.Value) error {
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

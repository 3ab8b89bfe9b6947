package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/jsonlines"
	"github.com/parley/parley/messages"
)

// Stdin stands in place of a file or a value.
const Stdin = "-"

// Name is what an error calls a file, or standard input.
func Name(path string) string {
	if path == Stdin {
		return "<stdin>"
	}
	return path
}

// Read returns the content of a file or of standard input.
func Read(ctx context.Context, path string) ([]byte, error) {
	return interrupt.Read(ctx, func() (content []byte, err error) {
		file := os.Stdin
		if path != Stdin {
			file, err = os.Open(path)
			if err != nil { //nolint:gosec // The user chooses the path.
				return nil, err
			}
		}
		content, err = io.ReadAll(io.LimitReader(file, jsonlines.MaxLineBytes+1))
		err = errors.Join(err, file.Close())
		if err == nil && len(content) > jsonlines.MaxLineBytes {
			const text = "%s is over %d bytes long, more than a request can hold"
			return nil, messages.TooLarge.Errorf(text, Name(path), jsonlines.MaxLineBytes)
		}
		return content, err
	})
}

// ReadArgument returns a body or value that is given as it is, or as - for standard input.
func ReadArgument(ctx context.Context, argument string) ([]byte, error) {
	if argument == Stdin {
		return Read(ctx, Stdin)
	}
	return []byte(argument), nil
}

// ToJSON returns the JSON value in content, as editors save it.
func ToJSON(content []byte) (messages.JSON, error) {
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

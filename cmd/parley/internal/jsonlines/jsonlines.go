// Package jsonlines splits a stream into lines, as editors and programs write them.
package jsonlines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parley/parley/messages"
)

// MaxLineBytes is more than any broker takes in one request.
const MaxLineBytes = messages.MaxEntryBytes / 2

// ErrTooLong ends a stream with a line of over [MaxLineBytes].
var ErrTooLong = fmt.Errorf("the line is over %d bytes long, more than a request can hold", MaxLineBytes)

// Reader takes UTF-8, or UTF-16 with a byte order mark.
type Reader struct {
	scanner *bufio.Scanner
	number  int
}

// NewReader returns a reader that waits for no more of the source than the line asked for.
func NewReader(source io.Reader) *Reader {
	scanner := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, MaxLineBytes)
	// The standard split searches a long line from its start after every read.
	searched := 0
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return &Reader{scanner: scanner}
}

// Next returns the next line that is not blank, which is valid until the next call, or [io.EOF].
func (r *Reader) Next() ([]byte, error) {
	// A line that a failed read has cut short is not passed on.
	for r.number++; r.scanner.Scan() && r.scanner.Err() == nil; r.number++ {
		// Files that were joined have a mark at the start of each.
		if line := bytes.TrimSpace(bytes.TrimPrefix(r.scanner.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			return line, nil
		}
	}
	switch err := r.scanner.Err(); {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return nil, ErrTooLong
	default:
		return nil, err
	}
}

// Number counts from 1, and is that of the line which Next last returned or failed on.
func (r *Reader) Number() int { return r.number }

package messages

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// JavaScript writes half of an emoji that was cut in two as an escape such as \ud83d. That is valid
// JSON, and a [JSON] value keeps it as it is spelled. It is not Unicode text, so a Go string cannot.
//
// The library has one option for these escapes and for bytes that are not UTF-8, and under it
// changes both to U+FFFD in a Go string. Two keys would become one, so strings are checked here.
// Those checks make reading a third slower and writing five times as slow, so only JSON that needs them gets them.

var errLoneSurrogate = errors.New(`holds half of a character, a lone surrogate such as \ud83d, so it is not text`)

var (
	readingSurrogates = json.JoinOptions(jsontext.AllowInvalidUTF8(true),
		json.WithUnmarshalers(json.UnmarshalFromFunc(readText)))
	writingSurrogates = json.JoinOptions(jsontext.AllowInvalidUTF8(true),
		json.WithMarshalers(json.MarshalToFunc(checkText)))
)

func unmarshal[Pointer any](data []byte, into Pointer, options json.Options) error {
	if nextLoneSurrogate(data) < 0 || !utf8.Valid(data) {
		return json.Unmarshal(data, into, options)
	}
	// The library would take two names for one that differ only in their surrogates.
	if JSON(ReplaceLoneSurrogates(data)).IsValid() {
		return json.Unmarshal(data, into, options, readingSurrogates, jsontext.AllowDuplicateNames(true))
	}
	return json.Unmarshal(data, into, options, readingSurrogates)
}

// marshal allows lone surrogates in a second try, since only the first finds out whether a value has any.
func marshal[T any](value T, options json.Options) ([]byte, error) {
	data, strictErr := json.Marshal(value, options)
	if strictErr == nil {
		return data, nil
	}
	data, err := json.Marshal(value, options, writingSurrogates)
	if err != nil || !utf8.Valid(data) {
		return nil, strictErr
	}
	return data, nil
}

func readText(decoder *jsontext.Decoder, text *string) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported // The library decodes it.
	}
	quoted, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return errLoneSurrogate
	}
	*text = string(unquoted)
	return nil
}

func checkText(_ *jsontext.Encoder, text string) error {
	if !utf8.ValidString(text) {
		return errors.New("it is not UTF-8 text")
	}
	return errors.ErrUnsupported // The library encodes it.
}

// ReplaceLoneSurrogates returns JSON in which a character for private use stands for each lone
// surrogate, so that strings which differ still do once they are decoded.
func ReplaceLoneSurrogates(data []byte) []byte {
	const firstSurrogate, firstStandIn = 0xD800, 0x10F000
	var replaced []byte
	for at := nextLoneSurrogate(data); at >= 0; at = nextLoneSurrogate(data) {
		replaced = append(replaced, data[:at]...)
		replaced = utf8.AppendRune(replaced, escapedSurrogate(data[at:])-firstSurrogate+firstStandIn)
		data = data[at+escapeBytes:]
	}
	if replaced == nil {
		return data
	}
	return append(replaced, data...)
}

// nextLoneSurrogate returns where JSON has the escape of one half of a surrogate pair without the other, or -1.
func nextLoneSurrogate(data []byte) int {
	for rest := data; ; {
		start := bytes.IndexByte(rest, '\\')
		if start < 0 {
			return -1
		}
		rest = rest[start:]
		first := escapedSurrogate(rest)
		switch {
		case first == 0:
			rest = rest[min(len(`\\`), len(rest)):]
		case utf16.DecodeRune(first, escapedSurrogate(rest[escapeBytes:])) == utf8.RuneError:
			return len(data) - len(rest)
		default:
			rest = rest[2*escapeBytes:]
		}
	}
}

const escapeBytes = len(`\ud83d`)

// escapedSurrogate returns the surrogate whose escape starts data, or 0.
func escapedSurrogate(data []byte) rune {
	if len(data) < escapeBytes || data[0] != '\\' || data[1] != 'u' || data[2] != 'd' && data[2] != 'D' {
		return 0
	}
	code, err := strconv.ParseUint(string(data[2:escapeBytes]), 16, 16)
	if err != nil || !utf16.IsSurrogate(rune(code)) {
		return 0
	}
	return rune(code)
}

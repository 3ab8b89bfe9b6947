package messages

import (
	"bytes"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
	"github.com/tinylib/msgp/msgp"
)

// The generated code reads through these functions, which guarantee what reading JSON does.

// hasTooManyItems is checkLists for one request. Each item takes a byte, so a short one need not be read.
func hasTooManyItems(data []byte) bool {
	// A request within the limit has at most this many operations and handles.
	left := 2 * MaxOps
	// Whatever else is wrong, decoding stops there too, and explains it.
	var err error
	for err == nil && left >= 0 && len(data) > left {
		var length uint32
		switch msgp.NextType(data) {
		case msgp.ArrayType:
			length, data, err = readListLength(data)
		case msgp.MapType:
			_, data, err = readMapLength(data)
		default:
			data, err = msgp.Skip(data)
		}
		left -= int(length)
	}
	return err == nil && left < 0
}

// readListLength refuses a length that the data cannot hold, before room is made for it.
func readListLength(data []byte) (length uint32, rest []byte, err error) {
	length, rest, err = msgp.ReadArrayHeaderBytes(data)
	if err == nil && int64(length) > int64(len(rest)) {
		err = msgp.ErrShortBytes
	}
	return length, rest, err
}

// readMapLength is readListLength for a struct or for headers, which take at least this much as JSON.
func readMapLength(data []byte) (length uint32, rest []byte, err error) {
	const mostHeaders = uint32(MaxHeaderBytes / len(`"":"",`))
	length, rest, err = msgp.ReadMapHeaderBytes(data)
	switch {
	case err != nil:
	case int64(length) > int64(len(rest)/2):
		err = msgp.ErrShortBytes
	case length > mostHeaders:
		err = TooLarge.Errorf("there are %d headers, which take over %d bytes, the limit", length, MaxHeaderBytes)
	}
	return length, rest, err
}

func readString(data []byte) (text string, rest []byte, err error) {
	spelled, rest, err := msgp.ReadStringZC(data)
	// The words of nearly every request need no copy.
	switch string(spelled) {
	case string(VerbCommit):
		return string(VerbCommit), rest, err
	case string(VerbState):
		return string(VerbState), rest, err
	case string(OpSend):
		return string(OpSend), rest, err
	case string(OpSetState):
		return string(OpSetState), rest, err
	case string(OpAppend):
		return string(OpAppend), rest, err
	case string(AddOrUpdate):
		return string(AddOrUpdate), rest, err
	}
	if !utf8.Valid(spelled) {
		return "", rest, BadRequest.Errorf("must be UTF-8 text")
	}
	return string(spelled), rest, err
}

// readBytes keeps an empty body apart from none.
func readBytes(data, _ []byte) (content, rest []byte, err error) {
	return msgp.ReadBytesBytes(data, []byte{})
}

func readDuration(data []byte) (span time.Duration, rest []byte, err error) {
	span, rest, err = msgp.ReadDurationBytes(data)
	if Duration(span) < -MaxDuration || Duration(span) > MaxDuration && Duration(span) != Never {
		err = BadRequest.Errorf("must be a duration of at most 100 years, or never")
	}
	return span, rest, err
}

func readTime(data []byte) (at time.Time, rest []byte, err error) {
	const lastYear = 9999
	at, rest, err = msgp.ReadTimeUTCBytes(data)
	if year := at.Year(); year < 0 || year > lastYear {
		err = BadRequest.Errorf("must be a time in the years 0 to %d", lastYear)
	}
	return at, rest, err
}

// readCheckedJSON reads a body, value or state of a request, and drops its spacing.
func readCheckedJSON(data, _ []byte) (value, rest []byte, err error) {
	value, rest, err = msgp.ReadBytesZC(data)
	if err != nil {
		return nil, rest, err
	}
	// The quick check refuses lone surrogates too.
	if !JSON(value).IsValid() {
		if err := unmarshal(value, new(JSON), strict); err != nil {
			return nil, rest, explainDecoding(err)
		}
	}
	value, err = compactCopy(value)
	return value, rest, err
}

// readTrustedJSON reads one of a reply. What came as JSON is stored with its spacing.
func readTrustedJSON(data, _ []byte) (value, rest []byte, err error) {
	value, rest, err = msgp.ReadBytesZC(data)
	switch {
	case err != nil:
		return nil, rest, err
	case len(value) == 0:
		return []byte("null"), rest, nil
	}
	value, err = compactCopy(value)
	return value, rest, err
}

func compactCopy(value JSON) (JSON, error) {
	copied := JSON(make([]byte, len(value)))
	copy(copied, value)
	if hasSpacing(value) {
		return compacted(copied)
	}
	return copied, nil
}

func compacted(value JSON) (JSON, error) {
	err := value.Compact(jsontext.PreserveRawStrings(true))
	return value, err
}

// hasSpacing is far quicker than compacting valid JSON that has none.
func hasSpacing(value []byte) bool {
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c <= ' ':
			return true
		case c == '"':
			i += 1 + stringLength(value[i+1:])
		}
	}
	return false
}

// stringLength returns where the quote is that ends a JSON string, given what follows its first.
func stringLength(text []byte) int {
	for end := 0; ; end++ {
		next := bytes.IndexByte(text[end:], '"')
		if next < 0 {
			return len(text)
		}
		end += next
		backslashes := 0
		for backslashes < end && text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}

func unknownField(name []byte) error {
	return BadRequest.Errorf("unknown field %s; upgrade the broker before its clients", Quote(string(name)))
}

// explainBinary turns a failure into a refusal. The place is a struct's field, with any index after it.
func explainBinary(err error, place ...any) *Error {
	refusal, explained := errors.AsType[*Error](err)
	if !explained {
		refusal = BadRequest.Errorf("not valid MessagePack: %v", err)
	}
	if len(place) == 0 {
		return refusal
	}
	if index, indexed := place[len(place)-1].(int); indexed && place[0] == "Ops" {
		refusal.Op = &index
		return refusal
	}
	return refusal.Code.Errorf("field %s: %s", place[0], refusal.Message)
}

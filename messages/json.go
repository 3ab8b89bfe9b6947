package messages

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// JSON is a JSON value kept as text, so that no digit or string of it changes. Nil means absent,
// which differs from null.
type JSON = jsontext.Value

var (
	// What is encoded here was checked on its way in, so the search for repeated names is spared.
	encoding = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	ordered  = json.JoinOptions(encoding, json.Deterministic(true))
	strict   = json.JoinOptions(json.RejectUnknownMembers(true))
	// tolerant only splits JSON into parts, which are then read strictly.
	tolerant = json.JoinOptions(strict, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// Encode returns a request or reply as compact JSON.
func Encode[T any](value T) ([]byte, error) {
	return marshal(value, encoding)
}

// EncodeSorted is like [Encode] with maps in key order, so that equal values give equal bytes.
func EncodeSorted[T any](value T) ([]byte, error) {
	return marshal(value, ordered)
}

// Decode reads a reply. It passes over unknown fields, which a newer broker may send.
func Decode[T any](data []byte, into *T) error {
	return unmarshal(data, into, encoding)
}

// DecodeRequest reads a request, refusing unknown and repeated fields. Empty data means {}.
func DecodeRequest[T any](data []byte, into *T) *Error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	if refusal := checkLists(data); refusal != nil {
		return refusal
	}
	if err := unmarshal(data, into, strict); err != nil {
		return explainDecoding(err)
	}
	return nil
}

// DecodeBatch reads a [Batch]. A request that cannot be read gets a refusal of its own, under its
// index, and does not spoil the others.
func DecodeBatch(data []byte) (requests []Request, refusals map[int]*Error, refusal *Error) {
	var batch Batch
	refusal = DecodeRequest(data, &batch)
	if refusal == nil || refusal.Code == TooLarge {
		return batch.Requests, nil, refusal
	}
	var parts struct {
		Requests []JSON `json:"requests"`
	}
	// checkLists counts no further than the first mistake, so what follows that is counted here.
	err := json.Unmarshal(data, &parts, tolerant, json.WithUnmarshalers(atMostOf[JSON](MaxOps)))
	if errors.Is(err, errTooMany) {
		return nil, nil, tooManyOps()
	}
	if err != nil {
		return nil, nil, explainDecoding(err)
	}
	requests = make([]Request, len(parts.Requests))
	refusals = map[int]*Error{}
	weight := 0
	for i, part := range parts.Requests {
		refusals[i] = DecodeRequest(part, &requests[i])
		weight += requests[i].Weight()
		if weight > MaxOps || refusals[i] != nil && refusals[i].Code == TooLarge {
			return nil, nil, tooManyOps()
		}
		if refusals[i] != nil {
			requests[i] = Request{}
		}
	}
	return requests, refusals, nil
}

// checkLists refuses too many operations, handles or requests before they are decoded, since each
// takes many times the memory of its shortest spelling.
func checkLists(data []byte) *Error {
	if len(data) < 2*MaxOps || bytes.Count(data, []byte(",")) < MaxOps {
		return nil
	}
	type op struct {
		Handles []skipped `json:"handles"`
	}
	type commit struct {
		Ops []op `json:"ops"`
	}
	type request struct {
		Commit *commit `json:"commit"`
	}
	var shape struct {
		commit
		// A request of a batch may be read by itself.
		request
		Requests []request `json:"requests"`
	}
	counting := json.JoinUnmarshalers(
		atMostOf[op](MaxOps), atMostOf[request](MaxOps), atMostOf[skipped](MaxOps), skipping)
	err := json.Unmarshal(data, &shape, encoding, jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(counting))
	// Whatever else is wrong, decoding stops there too, and explains it.
	if errors.Is(err, errTooMany) {
		return tooManyOps()
	}
	return nil
}

var errTooMany = errors.New("too many")

// atMostOf stops decoding once it has met more than so many values of a type.
func atMostOf[T any](left int) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(*jsontext.Decoder, *T) error {
		left--
		if left < 0 {
			return errTooMany
		}
		return errors.ErrUnsupported // The library decodes it.
	})
}

func tooManyOps() *Error {
	return TooLarge.Errorf("the request has over %d operations, which is the limit", MaxOps)
}

type skipped struct{}

var skipping = json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *skipped) error { return decoder.SkipValue() })

// CompactSize returns the length of JSON without its spacing, or of anything else as it is.
func CompactSize(data []byte) int {
	value := JSON(data).Clone()
	if value.Compact() != nil {
		return len(data)
	}
	return len(value)
}

// NewDecoder reads the tokens of values that [CheckJSON] has passed.
func NewDecoder(values []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(values), encoding, jsontext.AllowInvalidUTF8(true))
}

// CheckJSON says why data is not one JSON value that a request may carry, if it is not.
func CheckJSON(data []byte) *Error {
	var value JSON
	if err := unmarshal(data, &value, strict); err != nil {
		return explainDecoding(err)
	}
	return checkDepth("JSON", value)
}

// TrimJSON drops what files put around a JSON value: a byte order mark, and spacing.
func TrimJSON(data []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(data, []byte("\uFEFF")), " \t\r\n")
}

func explainDecoding(err error) *Error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return BadRequest.Errorf("not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err).at(syntax.JSONPointer)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return BadRequest.Errorf("not valid JSON: %v", err)
	}
	field := Quote(semantic.JSONPointer.LastToken())
	var refusal *Error
	switch {
	case errors.Is(semantic.Err, errLoneSurrogate):
		refusal = BadRequest.Errorf("field %s %v", field, errLoneSurrogate)
	case errors.Is(semantic.Err, json.ErrUnknownName):
		suggestion := Suggest(semantic.JSONPointer.LastToken(), fieldNames(semantic.GoType))
		refusal = BadRequest.Errorf("unknown field %s%s", field, suggestion)
	case semantic.JSONPointer == "":
		refusal = BadRequest.Errorf("expected %s", describeType(semantic.GoType))
	default:
		refusal = BadRequest.Errorf("field %s must be %s", field, describeType(semantic.GoType))
	}
	return refusal.at(semantic.JSONPointer)
}

// at records where in the request the mistake is, and in which operation.
func (e *Error) at(pointer jsontext.Pointer) *Error {
	var op int
	if _, err := fmt.Sscanf(strings.TrimPrefix(string(pointer), "/commit"), "/ops/%d", &op); err == nil {
		e.Op = &op
	}
	e.Path = Clip(string(pointer), MaxIDBytes)
	return e
}

func describeType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return durationHint
	case t == reflect.TypeFor[Rate]():
		return rateHint
	case t == reflect.TypeFor[time.Time]():
		return "a time such as 2027-01-31T09:30:00Z"
	case t == reflect.TypeFor[[]byte]():
		return "a base64 string"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Uint64:
		return "a whole number, 0 or more"
	default:
		return "a whole number"
	}
}

func fieldNames(t reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// checkDepth refuses valid JSON that nests deeper than MaxDepth.
func checkDepth(what string, value JSON) *Error {
	if len(value) <= 2*MaxDepth || bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= MaxDepth {
		return nil
	}
	decoder := NewDecoder(value)
	for decoder.StackDepth() <= MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // The value is valid, so this is its end.
		}
	}
	return TooLarge.Errorf("%s is nested more than %d deep", what, MaxDepth)
}

// QuotedSize returns the most bytes that text takes as a JSON string.
func QuotedSize[Text string | []byte](text Text) int {
	size := len(text) + len(`""`)
	for i := range len(text) {
		switch c := text[i]; {
		case c >= ' ' && c != '"' && c != '\\':
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t', c == '\b', c == '\f':
			size++
		default:
			size += len(`\u0000`) - 1
		}
	}
	return size
}

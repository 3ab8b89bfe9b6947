package messages

import (
	"bytes"
	"errors"
	"flag"
	"reflect"
	"testing"
	"time"

	reference "github.com/go-json-experiment/json"
	referencetext "github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var awkwardJSON = []string{
	`null`, `""`, `0`, `-0.0`, `9007199254740993`, `1.10000000000000000000001e400`,
	`"<a&b>\u2028\u00e9\ud83d\ude00 é \/"`, "\"\u2028\"",
	`{ "a" : [1, {"b":null}], "": "\"}" }`, `[]`, `{}`, `true`, `"2030-01-01T00:00:00.000Z"`,
}

// fill gives every field of a value, or only some, a random content.
func fill(t *rapid.T, value reflect.Value, depth int) {
	// The libraries differ on a nil list that is not left out, as in a delivery; the broker has none.
	isMessage := value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[time.Time]()
	mayBeAbsent := value.Kind() != reflect.Slice && !isMessage
	if mayBeAbsent && rapid.IntRange(0, 3).Draw(t, "absent") == 0 {
		return
	}
	switch value.Interface().(type) {
	case JSON:
		if text := rapid.SampledFrom(append(awkwardJSON, "")).Draw(t, "json"); text != "" {
			value.SetBytes([]byte(text))
		}
		return
	case time.Time:
		value.Set(reflect.ValueOf(time.Unix(0, rapid.Int64Min(1).Draw(t, "time")).UTC()))
		return
	case Duration:
		value.SetInt(rapid.Int64Range(0, int64(MaxDuration)).Draw(t, "duration"))
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), depth)
	case reflect.Struct:
		for i := range value.NumField() {
			fill(t, value.Field(i), depth+1)
		}
	case reflect.Slice:
		length := rapid.IntRange(0, 2*min(1, max(0, 8-depth))).Draw(t, "length")
		value.Set(reflect.MakeSlice(value.Type(), length, length))
		for i := range length {
			fill(t, value.Index(i), depth+1)
		}
	case reflect.Map:
		headers := rapid.MapOfN(rapid.StringMatching(`[a-zA-Z-]*`), rapid.String(), 0, 3).Draw(t, "headers")
		value.Set(reflect.ValueOf(Headers(headers)))
	case reflect.String:
		value.SetString(rapid.String().Draw(t, "text"))
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(rapid.Int64().Draw(t, "number"))
	default:
		value.SetUint(rapid.Uint64Max(1<<min(63, value.Type().Bits())-1).Draw(t, "count"))
	}
}

// encodesAlike returns what both libraries have written, which may differ only in escapes.
func encodesAlike[T Frequent](t *rapid.T) []byte {
	var value, fromStrict, fromFast T
	fill(t, reflect.ValueOf(&value).Elem(), 0)
	options := reference.JoinOptions(referencetext.PreserveRawStrings(true), reference.Deterministic(true))
	strictly, strictErr := reference.Marshal(&value, options)
	if sorted, err := EncodeSorted(&value); err != nil || !bytes.Equal(sorted, strictly) {
		t.Fatalf("%s, but %s (%v)", strictly, sorted, err)
	}
	quickly, fastErr := EncodeFrequent(&value)
	readErr := errors.Join(reference.Unmarshal(strictly, &fromStrict), reference.Unmarshal(quickly, &fromFast))
	if strictErr != nil || fastErr != nil || readErr != nil {
		t.Fatalf("%s (%v), but %s (%v)", strictly, strictErr, quickly, fastErr)
	}
	if diff := cmp.Diff(fromStrict, fromFast); diff != "" {
		t.Fatal(diff)
	}
	return quickly
}

// useFixedSeed makes a property test repeat, unless another seed is asked for.
func useFixedSeed(t *testing.T) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBothLibrariesAgree(t *testing.T) {
	useFixedSeed(t)
	rapid.Check(t, func(t *rapid.T) {
		encodesAlike[Commit](t)
		encodesAlike[State](t)
		encodesAlike[Receive](t)
		encodesAlike[Rollback](t)
		encodesAlike[Renew](t)
		encoded := encodesAlike[BatchReply](t)
		var strictly, quickly BatchReply
		if err := errors.Join(reference.Unmarshal(encoded, &strictly), DecodeReply(encoded, &quickly)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strictly, quickly); diff != "" {
			t.Fatal(diff)
		}
	})
}

// A body that is not one JSON value must never become more of the request around it.
func FuzzBadBodiesStayBodies(f *testing.F) {
	notJSON := []string{
		`1},{"op":"end"`, `1,"type":"x"`, `{"a":1,}`, `[1 2]`, `01`, `"\x"`, "\"\xff\"", "\"\n\"",
		`nul`, ` `, "1\x00,2", `"\ud800"`,
	}
	for _, seed := range append(awkwardJSON, notJSON...) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sent := Commit{Ops: []Op{{Kind: OpPost, Body: Body{JSON: body}}}}
		got := Commit{}
		encoded, err := EncodeFrequent(&sent)
		if err != nil || DecodeRequest(encoded, &got) != nil {
			if len(body) > 0 && CheckJSON(body) == nil {
				t.Fatalf("%q is refused: %v", body, err)
			}
			return
		}
		var want Commit
		strictly, err := Encode(&sent)
		if err != nil || DecodeRequest(strictly, &want) != nil || !reflect.DeepEqual(want, got) {
			t.Fatalf("%q is sent as %s", body, encoded)
		}
	})
}

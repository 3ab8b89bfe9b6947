package catalog

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/messages"
)

func FuzzABodyIsReadAsTheSchemaLibraryWouldReadIt(f *testing.F) {
	for _, seed := range []string{
		`null`, `-0`, `12`, `1.50e+3`, `123456789012345678901234567890`, `""`,
		`[[],{},[null,true,false]]`, ` { "a" : [ 1 ] } `, `{"a":1,"\u0061":2}`,
		`"\ud83d\ude00 \ud83d \u0000 \/\b\f\n\r\t\\\" é"`, `"` + strings.Repeat(`\u00e9é`, 2000) + `"`,
		strings.Repeat("[", 50) + strings.Repeat("]", 50),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if messages.CheckJSON(body) != nil {
			return
		}
		want, err := jsonschema.UnmarshalJSON(bytes.NewReader(messages.ReplaceLoneSurrogates(body)))
		if err != nil || checkNumbers(want) != nil {
			return
		}
		if got, err := readForSchema(body); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v (%v), want %#v", got, err, want)
		}
	})
}

package messages

import (
	"bytes"
	"strings"
	"testing"
)

func TestLoneSurrogatesInValuesAreKeptAsSpelled(t *testing.T) {
	for _, value := range []string{
		`"cut \ud83d"`, `"\uDE00 first"`, `"\ud83d\ud83d\ude00"`, `"\ud83d\u0041"`, `"\\\ud83d"`,
		`{"\ud83d":[12345678901234567890.10,"é\u00e9\/"]}`, `{"a\ud83d":1,"a\ud83e":2,"a\ufffd":3}`,
	} {
		if refusal := CheckJSON([]byte(value)); refusal != nil {
			t.Errorf("%s is not JSON: %v", value, refusal)
		}
		request := `{"id":"é","ops":[{"op":"post","body":` + value + `,"headers":{"a":"b"}},` +
			`{"op":"set_state","value":` + value + `}]}`
		var commit Commit
		if refusal := DecodeRequest([]byte(request), &commit); refusal != nil {
			t.Fatalf("%s is refused: %v", request, refusal)
		}
		for name, encode := range map[string]func(*Commit) ([]byte, error){
			"Encode": Encode[*Commit], "EncodeSorted": EncodeSorted[*Commit], "EncodeFrequent": EncodeFrequent[Commit],
		} {
			if encoded, err := encode(&commit); string(encoded) != request {
				t.Errorf("%s gives %s (%v) for %s", name, encoded, err, request)
			}
		}
		reply := []byte(`{"value":` + value + `}`)
		for _, decode := range []func([]byte, *Reply) error{Decode[Reply], DecodeReply[*Reply]} {
			var decoded Reply
			if err := decode(reply, &decoded); err != nil || string(decoded.Value) != value {
				t.Errorf("%s is not kept: %v", reply, err)
			}
		}
		if size := CompactSize([]byte(" " + value)); size != len(value) {
			t.Errorf("%s is reckoned at %d bytes", value, size)
		}
	}
}

func TestTextIsNeverChangedToMakeItValid(t *testing.T) {
	for request, path := range map[string]string{
		`{"ops":[{"body":"\ud83d","to_group":"\ud83d"}]}`: "/ops/0/to_group",
		`{"ops":[{"body_text":"\ud83d"}]}`:                "/ops/0/body_text",
		`{"ops":[{"handles":["\ud83d"]}]}`:                "/ops/0/handles/0",
		`{"ops":[{"headers":{"a":"\ud83d"}}]}`:            "/ops/0/headers/a",
		`{"ops":[{"headers":{"\ud83d":"a"}}]}`:            "/ops/0/headers/\uFFFD",
	} {
		refusal := DecodeRequest([]byte(request), &Commit{})
		if refusal == nil || refusal.Path != path || !strings.Contains(refusal.Message, "lone surrogate") {
			t.Errorf("%s gives %+v", request, refusal)
		}
	}
	for _, value := range []string{
		"[\"\\ud83d\",\"\xff\"]", `["\ud83d",]`, `{"a":"\ud83d","a":1}`, `{"\ud83d":1,"\uD83D":2}`, `"\ud83`,
	} {
		if CheckJSON([]byte(value)) == nil {
			t.Errorf("%q passes as JSON", value)
		}
	}
	for _, op := range []Op{
		{ToGroup: "\xff", Body: Body{JSON: JSON(`"\ud83d"`)}},
		{Body: Body{JSON: JSON("\"\xff\"")}},
	} {
		if encoded, err := Encode(op); err == nil {
			t.Errorf("bytes that are not UTF-8 are encoded as %q", encoded)
		}
	}
}

func TestDepthIsCountedPastALoneSurrogate(t *testing.T) {
	deep := append(bytes.Repeat([]byte("["), MaxDepth), bytes.Repeat([]byte("]"), MaxDepth)...)
	if refusal := CheckJSON([]byte(`["\ud83d",` + string(deep) + `]`)); refusal == nil || refusal.Code != TooLarge {
		t.Errorf("got %v", refusal)
	}
}

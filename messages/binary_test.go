package messages

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"
)

func alone(request *Request) []byte { return AppendBinaryRequest([]byte{BinaryMark}, request) }

func together(requests ...Request) []byte {
	batch := []byte{BinaryMark}
	for _, request := range requests {
		batch = AppendToBinaryBatch(batch, request.Verb(), AppendBinaryRequest(nil, &request))
	}
	return batch
}

// sameAsJSON returns the difference between requests and what JSON makes of them.
func sameAsJSON(sent, got []Request) string {
	text, err := Encode(Batch{Requests: sent})
	if err != nil {
		return err.Error()
	}
	want, refusals, refusal := DecodeBatch(text)
	if refusal != nil || len(refusals) > 0 {
		return "JSON refuses " + string(text)
	}
	// No operations are the same as an empty list of them.
	withoutOps := cmp.FilterValues(func(a, b []Op) bool { return len(a)+len(b) == 0 }, cmp.Ignore())
	return cmp.Diff(want, got, withoutOps)
}

// This also fails if a struct has changed, and go generate has not been run.
func TestBothEncodingsAgree(t *testing.T) {
	useFixedSeed(t)
	rapid.Check(t, func(t *rapid.T) {
		requests := []Request{
			{Commit: &Commit{}}, {Commit: &Commit{}}, {Commit: &Commit{}},
			{State: &State{}}, {Receive: &Receive{}}, {Rollback: &Rollback{}}, {Renew: &Renew{}},
		}
		for _, request := range requests {
			for _, field := range reflect.ValueOf(request).Fields() {
				if !field.IsNil() {
					fill(t, field.Elem(), 0)
				}
			}
		}
		check := func(verb Verb, data []byte, sent []Request) {
			decoded, refusal := DecodeAPI(verb, data)
			if refusal != nil {
				t.Fatal(refusal)
			}
			// Nothing may point into the message.
			clear(data)
			if diff := sameAsJSON(sent, decoded.Requests); diff != "" {
				t.Fatal(diff)
			}
			decoded.Recycle()
		}
		check(VerbBatch, together(requests...), requests)
		for i, request := range requests {
			check(request.Verb(), alone(&request), requests[i:i+1])
		}

		var reply, fromJSON, fromBinary BatchReply
		fill(t, reflect.ValueOf(&reply).Elem(), 0)
		text, err := EncodeFrequent(&reply)
		data := AppendBinaryReply(nil, &reply)
		if err := errors.Join(err, DecodeReply(text, &fromJSON), DecodeReply(data, &fromBinary)); err != nil {
			t.Fatal(err)
		}
		clear(data)
		if diff := cmp.Diff(fromJSON, fromBinary); diff != "" {
			t.Fatal(diff)
		}
	})
}

func posting(op Op) Request {
	op.Kind = OpPost
	return Request{Commit: &Commit{Ops: []Op{{Kind: OpEnd}, op}}}
}

func TestBinaryRefusesWhatJSONDoes(t *testing.T) {
	good := posting(Op{To: "a"})
	tooLate := time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, request := range map[string]Request{
		"op 1: field JSON: not valid JSON":       posting(Op{Body: Body{JSON: JSON(`1,"type":"x"`)}}),
		"duplicate":                              posting(Op{Body: Body{JSON: JSON(`{"a":1,"a":2}`)}}),
		"invalid UTF-8":                          posting(Op{Body: Body{JSON: JSON("\"\xff\"")}}),
		"field Value: not valid JSON":            {State: &State{StateCommand: StateCommand{Value: JSON{}}}},
		"op 1: field Text: must be UTF-8":        posting(Op{Body: Body{Text: new("\xff")}}),
		"op 1: field Headers: must be UTF-8":     posting(Op{Headers: Headers{"\xff": ""}}),
		"op 1: field Error: must be UTF-8":       posting(Op{Error: &DialogError{Description: "\xed\xa0\x80"}}),
		"field Reason: must be UTF-8":            {Rollback: &Rollback{Reason: "\xff"}},
		"op 1: field Delay: must be a duration":  posting(Op{Delay: -MaxDuration - 1}),
		"op 1: field Lifetime: must be a durati": posting(Op{Lifetime: new(MaxDuration + 1)}),
		"field Now: must be a time":              {Commit: &Commit{Now: &tooLate}},
	} {
		_, refusal := DecodeAPI(request.Verb(), alone(&request))
		if refusal == nil || !strings.Contains(refusal.Error(), want) {
			t.Errorf("got %v; want %q", refusal, want)
		}
		decoded, refusal := DecodeAPI(VerbBatch, together(good, request, good))
		if refusal != nil || len(decoded.Refusals) != 1 || decoded.Refusals[1].Code != BadRequest {
			t.Fatalf("%s: a batch gives %v and %v", want, refusal, decoded.Refusals)
		}
		if diff := sameAsJSON([]Request{good, {}, good}, decoded.Requests); diff != "" {
			t.Error(diff)
		}
	}
	for want, commit := range map[string]string{
		`unknown field "opz"`: "\x81\xa3opz\x90",
		"duplicate":           "\x82\xa2tx\xa1a\xa2tx\xa1b",
		"follow the end":      "\x80\x80",
		"too few bytes":       "\x81\xa3ops\xdd\xff\xff\xff\xff",
	} {
		_, refusal := DecodeAPI(VerbCommit, append([]byte{BinaryMark}, commit...))
		if refusal == nil || refusal.Code != BadRequest || !strings.Contains(refusal.Message, want) {
			t.Errorf("got %v; want %q", refusal, want)
		}
	}
}

func TestAReplyMayHaveUnknownFields(t *testing.T) {
	var reply Reply
	err := DecodeReply([]byte("\xc1\x82\xa3new\x91\x01\xa8position\x07"), &reply)
	if err != nil || reply.Position != 7 {
		t.Errorf("got %+v (%v)", reply, err)
	}
}

func TestBinaryListsAreCountedBeforeTheyAreMade(t *testing.T) {
	list := func(name string, length int, item string) string {
		head := msgp.AppendArrayHeader(msgp.AppendString([]byte{0x81}, name), uint32(length))
		return string(head) + strings.Repeat(item, length)
	}
	const mark, mostBytes = "\xc1", 64 << 20
	mostOps := string(AppendToBinaryBatch(nil, VerbCommit, []byte(list("ops", MaxOps, "\x80"))))
	for name, test := range map[string]struct {
		verb Verb
		data string
	}{
		"operations":            {VerbCommit, list("ops", 4<<20, "\x80")},
		"handles":               {VerbCommit, list("ops", 400, list("handles", MaxOps, "\xa0"))},
		"reads":                 {VerbRollback, list("reads", 4<<20, "\x80")},
		"requests":              {VerbBatch, strings.Repeat("\xa6commit\xc4\x01\x80", 400_000)},
		"operations of a batch": {VerbBatch, strings.Repeat(mostOps, 400)},
	} {
		data := []byte(mark + test.data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, refusal := DecodeAPI(test.verb, data)
		runtime.ReadMemStats(&after)
		made := after.TotalAlloc - before.TotalAlloc
		if refusal == nil || refusal.Code != TooLarge || made > mostBytes {
			t.Errorf("too many %s give %v, after %d bytes were allocated", name, refusal, made)
		}
	}
	most := Request{Commit: &Commit{Ops: slices.Repeat([]Op{{Kind: OpSend, Handles: []string{"h"}}}, MaxOps)}}
	if _, refusal := DecodeAPI(VerbBatch, together(most)); refusal != nil {
		t.Errorf("the most operations give %v", refusal)
	}
}

// Whatever is taken in binary is a request that JSON can spell.
func FuzzBinaryRequests(f *testing.F) {
	rollback := Request{Rollback: &Rollback{Reads: []KeyRead{{Key: "k"}}, Now: new(time.Unix(1, 2))}}
	f.Add(together(turn, stateWrite, rollback))
	f.Add(together(posting(Op{Headers: Headers{"a": "b"}, Body: Body{Binary: []byte{}}, Lifetime: new(Never)})))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, refusal := DecodeAPI(VerbBatch, data)
		if refusal != nil || !IsBinary(data) || len(decoded.Requests) == 0 {
			return
		}
		if diff := sameAsJSON(decoded.Requests, decoded.Requests); diff != "" {
			t.Fatal(diff)
		}
		decoded.Recycle()
	})
}

func FuzzBinaryBodies(f *testing.F) {
	seeds := []string{` 1`, `"a\\" `, `["\"", "\\\" "]`, `"\ud800"`, `{"\ud800":1, "\ud801":2}`, ``}
	for _, seed := range slices.Concat(awkwardJSON, seeds) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sent := posting(Op{Body: Body{JSON: append(JSON{}, body...)}})
		decoded, refusal := DecodeAPI(VerbCommit, alone(&sent))
		if want := CheckJSON(body); (refusal == nil) != (want == nil || want.Code == TooLarge) {
			t.Fatalf("%q gives %v; want %v", body, refusal, want)
		}
		if refusal != nil {
			return
		}
		if diff := sameAsJSON([]Request{sent}, decoded.Requests); diff != "" {
			t.Fatal(diff)
		}
	})
}

var (
	padding = JSON(`{"pad":"` + strings.Repeat("x", 246) + `"}`)
	turn    = Request{Commit: &Commit{
		Identity: Identity{ID: "ABCDEFGHIJKLMNOP.123", Seq: 1234}, Tx: "1.123456", Next: &Receive{},
		Ops: []Op{
			{Kind: OpSetState, StateCommand: StateCommand{Value: JSON("123")}},
			{Kind: OpSend, Handle: "~t123", Body: Body{JSON: padding}},
		},
	}}
	stateWrite = Request{State: &State{
		Identity: turn.Commit.Identity, Quiet: true,
		StateCommand: StateCommand{Command: AddOrUpdate, Key: "12345", Value: padding, TTL: Duration(time.Hour)},
	}}
)

func BenchmarkBatchOf100(b *testing.B) {
	limits := Limits{PayloadBytes: EmbeddedMaxPayloadBytes}
	for name, request := range map[string]Request{"turns": turn, "writes": stateWrite} {
		requests := slices.Repeat([]Request{request}, 100)
		text, err := Encode(Batch{Requests: requests})
		if err != nil {
			b.Fatal(err)
		}
		for encoding, data := range map[string][]byte{"JSON": text, "binary": together(requests...)} {
			b.Run(name+"/"+encoding, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					decoded, refusal := DecodeAPI(VerbBatch, data)
					for i := 0; refusal == nil && i < len(decoded.Requests); i++ {
						refusal = decoded.Requests[i].Validate(limits)
					}
					if refusal != nil {
						b.Fatal(refusal)
					}
					decoded.Recycle()
				}
			})
		}
	}
}

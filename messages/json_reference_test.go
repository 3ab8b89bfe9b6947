package messages

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	reference "github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

// readsAsTheReference fails unless a request is refused by both libraries, or read alike.
func readsAsTheReference(t interface{ Fatalf(string, ...any) }, data []byte) (accepted bool) {
	if nextLoneSurrogate(data) >= 0 {
		return false // The reference refuses them even in a body.
	}
	var got, want Batch
	refusal := DecodeRequest(data, &got)
	err := reference.Unmarshal(data, &want, reference.RejectUnknownMembers(true))
	switch {
	case refusal != nil && (err != nil || refusal.Code == TooLarge):
		return false
	case refusal != nil || err != nil && len(bytes.TrimSpace(data)) > 0:
		t.Fatalf("%q gives %v, but the reference gives %v", data, refusal, err)
	}
	// A commit always has room for operations. Every other list tells empty from absent.
	isOps := func(p cmp.Path) bool { return p.Last().Type() == reflect.TypeFor[[]Op]() }
	if diff := cmp.Diff(want, got, cmp.FilterPath(isOps, cmpopts.EquateEmpty())); diff != "" {
		t.Fatalf("%q is read otherwise: %s", data, diff)
	}
	return true
}

var awkwardRequests = []string{
	`{"requests":[{"commit":{"tx":"a","tx":"b"}}]}`,
	`{"requests":[{"commit":{"tx":"a","\u0074x":"b"}}]}`,
	`{"requests":[{"commit":{"TX":"a"}}]}`,
	`{"requests":[{"state":{"value":{"a":1,"a":2}}}]}`,
	"{\"requests\":[{\"state\":{\"value\":\"\xff\"}}]}",
	`{"requests":[{"state":{"key":"\ud800"}}]}`,
	`{"requests":[{"state":{"seq":18446744073709551616}}]}`,
	`{"requests":[{"state":{"seq":1.0,"min":1e2}}]}`,
	`{"requests":[{"state":{"seq":-0,"value":null}}]}`,
	`{"requests":[null,{"commit":null},{"commit":{"ops":null,"next":null,"now":null}}]}`,
	`{"requests":[]} x`,
	"\ufeff{}",
	`{"requests":[{"commit":{"ops":[{"body_base64":"YQ"},{"body_base64":"YQ\n=="},` +
		`{"handles":[],"headers":{"a":null}}]}}]}`,
	`{"requests":[{"commit":{"now":"2030-01-01T00:00:00,5Z"}}]}`,
	`{"requests":[{"receive":{"wait":null,"max":"1"}}]}`,
}

func TestRequestsAreReadAsByTheReference(t *testing.T) {
	for _, request := range awkwardRequests {
		readsAsTheReference(t, []byte(request))
	}
	splinters := append([]string{
		"", ",", ":", `"`, `\`, "{", "}", "[", "]", "-", "e", ".", "\x00", "\xc3", "\n",
		`"tx":"",`, `"op":"",`, `"Key":"",`,
	}, awkwardJSON...)
	batches := rapid.Custom(func(t *rapid.T) (batch Batch) {
		fill(t, reflect.ValueOf(&batch).Elem(), 0)
		rapid.Bool().Draw(t, "anything")
		return batch
	})
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for seed := range 200 {
		whole, err := Encode(batches.Example(seed))
		if err != nil || !readsAsTheReference(t, whole) {
			t.Fatalf("%s is refused: %v", whole, err)
		}
		for range 40 {
			from := random.IntN(len(whole))
			to := min(len(whole), from+random.IntN(3))
			splinter := []byte(splinters[random.IntN(len(splinters))])
			accepted := readsAsTheReference(t, slices.Concat(whole[:from], splinter, whole[to:]))
			outcomes[accepted]++
		}
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("accepted or not: %v", outcomes)
	}
}

func FuzzRequestsAreReadAsByTheReference(f *testing.F) {
	for _, request := range awkwardRequests {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, data []byte) { readsAsTheReference(t, data) })
}

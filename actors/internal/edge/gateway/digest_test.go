package gateway

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/parley/parley/messages"
)

// Digests are stored. If one changed, a request that is repeated across an upgrade would be refused.
func TestDigestsStayAsTheyAre(t *testing.T) {
	for _, test := range []struct{ want, request string }{
		{"dfb81eb4145cd3bd0524e8ee9a2213fb", `{"commit":{"id":"x","tx":"1.1"}}`},
		{"dfb81eb4145cd3bd0524e8ee9a2213fb", `{"commit":{"tx":"1.1","ops":[],"id":"x","next":{}}}`},
		{"dfb81eb4145cd3bd0524e8ee9a2213fb", `{"commit":{"id":"x","tx":"1.1","ops":null}}`},
		{"f3a7f8a522915a49674e4dc3ccaf4229", `{"commit":{"id":"x","ops":[` +
			`{"op":"post","to":"a","headers":{"b":"<é>","a":""},"body":{"n": 1.0},"delay":"90s"}]}}`},
		{"b72094a3", `{"commit":{"id":"x","seq":1,"ops":[{"op":"post","to":"a","body_text":"hello"}]}}`},
		{"34246c97ae12caa17054e9b971f7297b",
			`{"state":{"id":"x","command":"TryAdd","key":"k","value":null,"ttl":"1h"}}`},
		{"bdbf7dda", `{"state":{"id":"x","seq":1,"command":"TryAdd","key":"k","value":1,"ttl":"1h"}}`},
	} {
		request, want := test.request, test.want
		var decoded messages.Request
		var sum []byte
		refusal := messages.DecodeRequest([]byte(request), &decoded)
		if decoded.Commit != nil {
			sum, refusal = commitDigest(decoded.Commit)
		} else if decoded.State != nil {
			sum, refusal = stateDigest(decoded.State)
		}
		if got := hex.EncodeToString(sum); got != want || refusal != nil {
			t.Errorf("%s has the digest %s (%v); want %s", request, got, refusal, want)
		}
	}
}

func TestARepeatHasOneDigestInBothEncodings(t *testing.T) {
	for _, request := range []string{
		`{"id":"x","now":"2030-01-01T00:00:00Z","ops":[{"op":"post","to":"a","body":{"n": 1.0}}]}`,
		`{"id":"x","ops":[{"op":"post","to":"a","at":"2030-01-01T02:00:00.5+02:00"}]}`,
		`{"id":"x","seq":1,"now":"2030-01-01T02:00:00+02:00","ops":[{"op":"post","to":"a","body":{"n":1.0}}]}`,
	} {
		asJSON, refusal := messages.DecodeAPI(messages.VerbCommit, []byte(request))
		if refusal != nil {
			t.Fatal(refusal)
		}
		encoded := messages.AppendBinaryRequest([]byte{messages.BinaryMark}, &asJSON.Requests[0])
		asBinary, refusal := messages.DecodeAPI(messages.VerbCommit, encoded)
		if refusal != nil {
			t.Fatal(refusal)
		}
		want, _ := commitDigest(asJSON.Requests[0].Commit)
		got, _ := commitDigest(asBinary.Requests[0].Commit)
		if len(got) == 0 || !bytes.Equal(got, want) {
			t.Errorf("%s has the digest %x, but %x in binary", request, want, got)
		}
	}
}

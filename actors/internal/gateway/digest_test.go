package gateway

import (
	"encoding/hex"
	"testing"

	"github.com/parley/parley/messages"
)

// Digests are stored. If one changed, a request that is repeated across an upgrade would be refused.
func TestDigestsStayAsTheyAre(t *testing.T) {
	for request, want := range map[string]string{
		`{"commit":{"id":"x","tx":"1.1"}}`:                    "dfb81eb4145cd3bd0524e8ee9a2213fb",
		`{"commit":{"tx":"1.1","ops":[],"id":"x","next":{}}}`: "dfb81eb4145cd3bd0524e8ee9a2213fb",
		`{"commit":{"id":"x","tx":"1.1","ops":null}}`:         "dfb81eb4145cd3bd0524e8ee9a2213fb",
		`{"commit":{"id":"x","ops":[{"op":"post","to":"a","headers":{"b":"<é>","a":""},"body":{"n": 1.0},"delay":"90s"}]}}`: "f3a7f8a522915a49674e4dc3ccaf4229",
		`{"commit":{"id":"x","seq":1,"ops":[{"op":"post","to":"a","body_text":"hello"}]}}`:                                  "b72094a3",
		`{"state":{"id":"x","command":"TryAdd","key":"k","value":null,"ttl":"1h"}}`:                                         "34246c97ae12caa17054e9b971f7297b",
		`{"state":{"id":"x","seq":1,"command":"TryAdd","key":"k","value":1,"ttl":"1h"}}`:                                    "bdbf7dda",
	} {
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

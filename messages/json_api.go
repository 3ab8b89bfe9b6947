package messages

import jsonv1 "github.com/goccy/go-json"

// All JSON of this package goes through the library's v2 interface, but for EncodeFrequent. Bodies must keep
// their escapes, and with that option v2 takes 1.7 times as long as v1 to write a delivery or a commit.
// A differential test holds both to the reference implementation of encoding/json/v2.
//
// v1 is slow to leave out a zero time.Time, and quicker at omitempty than at omitzero. So
// these messages have pointers to optional times, and omitempty wherever the two mean the same.

// Frequent is the messages of the API.
type Frequent interface {
	Commit | State | Receive | Rollback | Renew | Reply | BatchReply
}

// Text that is not UTF-8 is left as it is, for the broker to refuse.
var asGiven = []jsonv1.EncodeOptionFunc{jsonv1.DisableHTMLEscape(), jsonv1.DisableNormalizeUTF8()}

// EncodeFrequent is [EncodeSorted] for a message of the API.
func EncodeFrequent[T Frequent](value *T) ([]byte, error) {
	return jsonv1.MarshalWithOption(value, asGiven...)
}

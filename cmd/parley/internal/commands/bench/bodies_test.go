package bench

import (
	"encoding/json"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/parley/parley/messages"
)

func TestARecordOfBenchBodiesDoesNotCompress(t *testing.T) {
	const size = 256
	var body messages.JSON
	var record []byte
	for range 1000 {
		body = randomBody(body, size)
		if len(body) != size || !json.Valid(body) {
			t.Fatalf("%s is not %d bytes of JSON", body, size)
		}
		record = append(record, body...)
	}
	if compressed := len(s2.Encode(nil, record)); compressed < len(record)*95/100 {
		t.Errorf("%d bytes compress to %d", len(record), compressed)
	}
}
